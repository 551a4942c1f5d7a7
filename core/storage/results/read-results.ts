import type { Schema } from "../../base/schema/data-type.ts";
import { intersect, overlaps, type Ranges } from "../../base/time/ranges.ts";
import type { Layer, OutboxEntry, TableName } from "../../catalog/entries.ts";
import { schemaIn } from "../../catalog/schemas.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { conformed } from "../../sql/convert.ts";
import { emptyRows, inRanges, parquet, type Relation, unionAll } from "../../sql/text.ts";
import type { ReadTask } from "../tasks/task.ts";

/** One of a job's tables, and the columns to see it with. */
export interface ResultTable {
  readonly job: string;
  readonly name: TableName;
  readonly columns: Schema;
}

/** What a patch has beside a row: whether it deletes it, and the revision that made it. */
export const patchMarks = ["_deleted", "_order"];

export function layersOf(snapshot: Snapshot, { job, name }: Pick<ResultTable, "job" | "name">, times: Ranges): Layer[] {
  return snapshot.all("layer", job).filter((layer) => layer.table === name && overlaps(layer.ranges, times));
}

/** Published rows at some times, with `_time` and `_id`. Those of other versions are fitted to the columns. */
export async function readResults(
  task: ReadTask,
  snapshot: Snapshot,
  table: ResultTable,
  times: Ranges,
): Promise<Relation> {
  const layers = layersOf(snapshot, table, times);
  const read = (kind: Layer["kind"], marks: readonly string[]): Promise<Relation[]> => {
    const files = layers
      .filter((layer) => layer.kind === kind)
      .map((layer) => ({ ...layer, times: layer.cut ? intersect(layer.ranges, times) : times }));
    return readFiles(task, snapshot, table.columns, files, marks);
  };
  const bases = unionAll([emptyRows(table.columns), ...(await read("base", []))]);
  const patches = await read("patch", patchMarks);
  if (patches.length === 0) return bases;
  const latest = `(FROM ${unionAll(patches)} QUALIFY row_number() OVER (PARTITION BY _id ORDER BY _order DESC) = 1)`;
  const unpatched = `(FROM ${bases} ANTI JOIN _patched USING (_id))`;
  const upserted = "(SELECT * EXCLUDE (_deleted, _order) FROM _patched WHERE NOT _deleted)";
  return `(WITH _patched AS MATERIALIZED ${latest}
    FROM ${unionAll([unpatched, upserted])})`;
}

/** Result files' rows at their `times`, fitted to `columns`. Files with the same columns and times share one scan. */
export async function readFiles(
  task: ReadTask,
  snapshot: Snapshot,
  columns: Schema,
  files: readonly (Pick<OutboxEntry, "file" | "schema"> & { readonly times: Ranges })[],
  marks: readonly string[],
): Promise<Relation[]> {
  const paths = await task.localPaths(files.map(({ file }) => file));
  const scans = new Map<string, { readonly select: string; readonly where: string; readonly paths: string[] }>();
  for (const [at, { schema, times }] of files.entries()) {
    const where = inRanges("_time", times);
    const select = [...conformed(schemaIn(snapshot, schema), columns), "_time", "_id", ...marks].join();
    const scan = scans.get(schema + where) ?? { select, where, paths: [] };
    scans.set(schema + where, scan);
    scan.paths.push(paths[at] ?? "");
  }
  return [...scans.values()].map((scan) => `(SELECT ${scan.select} FROM ${parquet(scan.paths)} WHERE ${scan.where})`);
}
