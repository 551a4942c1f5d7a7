import type { DuckDBBitValue } from "@duckdb/node-api";
import { assert } from "../../../base/errors.ts";
import type { Session } from "../../../sql/session.ts";
import { parquet, type Relation } from "../../../sql/text.ts";
import type { SqlTask } from "../../../storage/tasks/task.ts";
import { openParquet } from "../read-parquet.ts";
import { withFileName } from "../reading-errors.ts";
import type { Records } from "../records.ts";
import { withLocalCopy } from "./locations.ts";
import { checkCount } from "./manifests.ts";
import type { InputTable } from "./open-table.ts";

/** A table's deleted rows. A data file goes by its index in the scan. */
export interface Deletes {
  /** Has `file` and `pos`, with each pair once. */
  readonly positions: Relation;
  /** How many rows are deleted from each file that has any. */
  readonly counts: ReadonlyMap<number, number>;
}

/** The rows for which JavaScript keeps one count of deletes. */
const blockRows = 4096;

/** Reads each delete file once, however many data files it names. */
export async function loadDeletes(task: SqlTask, { scan, lake, locate }: InputTable): Promise<Deletes> {
  const { sql } = task;
  const files = await sql.create(["file INTEGER", "path VARCHAR", "sequence BIGINT", "records BIGINT"]);
  const found = await sql.create(["file INTEGER", "pos BIGINT"]);
  await sql.append(
    files,
    scan.data.map(({ path, sequence, records }, file) => [file, path, sequence, BigInt(records)]),
  );
  for (const file of scan.positionDeletes) {
    const location = locate(file.path);
    await withLocalCopy(task, lake, location, (local) =>
      withFileName(location, async () => {
        checkCount(file, (await openParquet(sql, local)).count);
        await sql.run(`INSERT INTO ${found} SELECT data.file, deletes.pos
          FROM ${parquet([local])} deletes JOIN ${files} data ON deletes.file_path = data.path
          WHERE data.sequence <= ${file.sequence} AND deletes.pos >= 0 AND deletes.pos < data.records`);
      }),
    );
  }
  // In this order, DuckDB skips to the part of the table that has one file's positions.
  const positions = await sql.table(`(SELECT DISTINCT file, pos FROM ${found} ORDER BY file)`);
  await sql.run(`DROP TABLE ${found}`);
  const counts = await sql.numbers(`SELECT file, count(*) FROM ${positions.name} GROUP BY file`);
  return { positions: positions.name, counts: new Map(counts.map(([file = 0, count = 0]) => [file, count])) };
}

/**
 * A data file's records without the deleted ones. A join would lose their order, so they are filtered by a bitmap,
 * which is kept in the session's `variable`.
 */
export async function withoutDeleted(
  sql: Session,
  records: Records,
  { positions, counts }: Deletes,
  file: number,
  variable: string,
): Promise<Records> {
  const deleted = counts.get(file);
  if (deleted === undefined) return records;
  const ofFile = `FROM ${positions} WHERE file = ${file}`;
  await sql.run(`SET VARIABLE ${variable} = (SELECT bitstring_agg(pos, 0, ${records.count}) ${ofFile})`);
  const bitmap = `getvariable('${variable}')`;
  const [[bits] = []] = await sql.rows(`SELECT ${bitmap}`);
  assert(bits, "a file with deletes has a bitmap");
  const blocks = await sql.numbers(`SELECT pos // ${blockRows}, count(*) ${ofFile} GROUP BY ALL`);
  const positionOf = positionFinder(bits as DuckDBBitValue, new Map(blocks.map(([at = 0, count = 0]) => [at, count])));
  const count = records.count - deleted;
  return {
    ...records,
    count,
    slice: (from, to) =>
      `(SELECT * REPLACE (row_number() OVER () + ${from - 1} AS _row)
        FROM ${records.slice(positionOf(Math.min(from, count)), positionOf(Math.min(to, count)))}
        WHERE get_bit(${bitmap}, _row::INTEGER) = 0)`,
  };
}

/** Finds the position in the file of a row that is numbered among those that remain. The last bit is past the end. */
function positionFinder(isDeleted: DuckDBBitValue, deletedByBlock: ReadonlyMap<number, number>) {
  const remainingIn = (block: number): number => blockRows - (deletedByBlock.get(block) ?? 0);
  return (row: number): number => {
    let block = 0;
    let toSkip = row;
    while (toSkip >= remainingIn(block)) toSkip -= remainingIn(block++);
    let position = block * blockRows;
    for (; toSkip > 0 || isDeleted.getBool(position); position++) if (!isDeleted.getBool(position)) toSkip--;
    return position;
  };
}
