import { rm, stat } from "node:fs/promises";
import { isDeepStrictEqual } from "node:util";
import { assert, invalid } from "../../../base/errors.ts";
import { limits } from "../../../base/limits.ts";
import type { SqlTask } from "../../../storage/tasks/task.ts";
import { withFileName } from "../reading-errors.ts";
import type { Records } from "../records.ts";
import type { InputTable } from "./open-table.ts";
import { type Deletes, loadDeletes, withoutDeleted } from "./position-deletes.ts";
import { readDataFile } from "./read-data-file.ts";

export interface TableRows {
  /** Without the deleted rows. */
  readonly count: number;
  readonly notes: readonly string[];
  /** The rows, oldest file first. Each group can be read until the next is asked for. */
  groups(): AsyncIterable<Records>;
}

/** A data file that has been fetched. */
interface Part {
  readonly location: string;
  readonly records: Records;
  /** Its rows with the deleted ones, which `_line` counts. */
  readonly lines: number;
  readonly bytes: number;
  release(): Promise<void>;
}

export async function readTable(task: SqlTask, table: InputTable): Promise<TableRows> {
  const deletes = await loadDeletes(task, table);
  const stored = table.scan.data.reduce((sum, { records }) => sum + records, 0);
  const deleted = [...deletes.counts.values()].reduce((sum, count) => sum + count, 0);
  const snapshot = table.metadata.snapshot?.["snapshot-id"];
  const notes = [
    ...(snapshot ? [`Read Iceberg snapshot ${snapshot}, from ${table.metadataFile}.`] : []),
    ...(deleted > 0 ? [`Position deletes removed ${deleted} of the ${stored} rows in its data files.`] : []),
    ...(stored === deleted ? ["It has no records."] : []),
  ];
  return { count: stored - deleted, notes, groups: () => groupsOf(task, table, deletes) };
}

/** The rows of a table's oldest files, which have nulls in any columns that were added later. */
export async function sampleTable(task: SqlTask, table: InputTable): Promise<Records> {
  for await (const records of (await readTable(task, table)).groups()) return records;
  throw invalid("It has no records to learn from.", "Give a table that has some.");
}

/** A table that is written to often has many small files, which would each make a segment if they were read alone. */
async function* groupsOf(task: SqlTask, table: InputTable, deletes: Deletes): AsyncIterable<Records> {
  let group: Part[] = [];
  for (const [index, { records }] of table.scan.data.entries()) {
    if (records === (deletes.counts.get(index) ?? 0)) continue;
    const part = await fetchPart(task, table, deletes, index);
    if (!canJoin(group, part)) {
      yield concatenate(group);
      for (const read of group) await read.release();
      group = [];
    }
    group.push(part);
  }
  if (group.length > 0) yield concatenate(group);
  for (const read of group) await read.release();
}

async function fetchPart(task: SqlTask, table: InputTable, deletes: Deletes, index: number): Promise<Part> {
  const { sql } = task;
  const file = table.scan.data[index];
  assert(file, "a scan has a file at each index");
  const location = table.locate(file.path);
  const spare = task.newPath("data");
  const variable = `_deleted${index}`;
  return withFileName(location, async () => {
    const local = await table.lake.fetch(location, spare);
    const all = await readDataFile(sql, table.metadata, file, local);
    return {
      location,
      records: await withoutDeleted(sql, all, deletes, index, variable),
      lines: all.count,
      bytes: (await stat(local)).size,
      async release() {
        await rm(spare, { force: true });
        await sql.run(`RESET VARIABLE ${variable}`);
      },
    };
  });
}

function canJoin(group: readonly Part[], next: Part): boolean {
  const [first] = group;
  if (!first) return true;
  const bytes = group.reduce((sum, part) => sum + part.bytes, next.bytes);
  const isSmall = group.length < limits.tableFilesTogetherMax && bytes <= limits.tableBytesTogetherMax;
  return isSmall && isDeepStrictEqual(first.records.fields, next.records.fields);
}

/** The records of files that have the same fields, one file after another. */
function concatenate(parts: readonly Part[]): Records {
  let rows = 0;
  let lines = 0;
  const placed = parts.map((part) => {
    const place = { ...part, firstRow: rows, linesBefore: lines };
    rows += part.records.count;
    lines += part.lines;
    return place;
  });
  const [first] = parts;
  assert(first, "a group has a file");
  return {
    ...first.records,
    count: rows,
    slice(from, to) {
      const overlapping = placed.filter(({ firstRow, records }) => firstRow < to && firstRow + records.count > from);
      const slices = overlapping.map(
        ({ records, firstRow, linesBefore }) =>
          `SELECT * REPLACE (_row + ${firstRow} AS _row, _line + ${linesBefore} AS _line)
            FROM ${records.slice(Math.max(from - firstRow, 0), to - firstRow)}`,
      );
      return `(${slices.join(" UNION ALL ")})`;
    },
    placeOf(line) {
      const part = placed.findLast(({ linesBefore }) => linesBefore < line);
      assert(part, "every line is in a file");
      return { file: part.location, at: line - part.linesBefore };
    },
  };
}
