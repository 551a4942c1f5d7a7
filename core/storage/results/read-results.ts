import { settleAll } from "../../base/concurrency.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import { intersect, overlaps, type Ranges } from "../../base/time/ranges.ts";
import type { Layer, OutboxEntry, SinkRejects, TableName } from "../../catalog/entries.ts";
import { isChangelogEntry } from "../../catalog/job/changelog.ts";
import { layerIndex, layersIn } from "../../catalog/job/layers.ts";
import { schemaIn } from "../../catalog/schemas.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { conformed } from "../../sql/convert.ts";
import { emptyRows, inRanges, parquet, type Relation, unionAll } from "../../sql/text.ts";
import { findItems } from "../index/read-index.ts";
import type { ReadTask } from "../tasks/task.ts";
import { readChangelog } from "./changelog.ts";

/** One of a job's tables, and the columns to see it with. */
export interface ResultTable {
  readonly job: string;
  readonly name: TableName;
  readonly columns: Schema;
}

/** What a patch has beside a row: whether it deletes it, and the revision that made it. */
export const patchMarks = ["_deleted", "_order"];

/** What holds a table's rows at some times. A page of the index counts as one layer, with the rows of all below it. */
export function layersOf(snapshot: Snapshot, { job, name }: Pick<ResultTable, "job" | "name">, times: Ranges): Layer[] {
  return layersIn(snapshot, job).filter((layer) => layer.table === name && overlaps(layer.ranges, times));
}

/** Published rows at some times, with `_time` and `_id`. Those of other versions are fitted to the columns. */
export async function readResults(
  task: ReadTask,
  snapshot: Snapshot,
  table: ResultTable,
  times: Ranges,
): Promise<Relation> {
  const isWanted = (layer: Layer): boolean => layer.table === table.name && overlaps(layer.ranges, times);
  const checkBudget = (found: readonly Layer[]): void => task.checkBudget(found.map(({ file }) => file));
  const layers = [
    ...(await findItems(task.pages, snapshot, layerIndex(table.job), isWanted, checkBudget)),
    ...snapshot.all("changelog", table.job).filter(isWanted),
  ];
  const bases = unionAll([
    emptyRows(table.columns),
    ...(await readLayers(task, snapshot, table, layers, "base", times)),
  ]);
  const patches = await readLayers(task, snapshot, table, layers, "patch", times);
  if (patches.length === 0) return bases;
  const unpatched = `(FROM ${bases} ANTI JOIN _patched USING (_id))`;
  return `(WITH _patched AS MATERIALIZED ${latestOf(patches)}
    FROM ${unionAll([unpatched, upsertsOf("_patched")])})`;
}

/** The last word of the patches on each `_id` at some times, which must have a patch. No base is read. */
export async function readPatches(
  task: ReadTask,
  snapshot: Snapshot,
  table: ResultTable,
  times: Ranges,
): Promise<Relation> {
  return latestOf(await readLayers(task, snapshot, table, layersOf(snapshot, table, times), "patch", times));
}

/** The rows that some patches add or replace, without their marks. */
export function upsertsOf(patches: Relation): Relation {
  return `(SELECT * EXCLUDE (_deleted, _order) FROM ${patches} WHERE NOT _deleted)`;
}

function latestOf(patches: readonly Relation[]): Relation {
  return `(FROM ${unionAll(patches)} QUALIFY row_number() OVER (PARTITION BY _id ORDER BY _order DESC) = 1)`;
}

function readLayers(
  task: ReadTask,
  snapshot: Snapshot,
  { columns }: ResultTable,
  layers: readonly Layer[],
  kind: Layer["kind"],
  times: Ranges,
): Promise<Relation[]> {
  const files = layers
    .filter((layer) => layer.kind === kind)
    .map((layer) => ({ entry: layer, times: layer.cut ? intersect(layer.ranges, times) : times }));
  return readFiles(task, snapshot, columns, files, kind === "patch" ? patchMarks : []);
}

/** Some times of a layer, an outbox entry or a file of a sink's rejects. */
export interface FileScan {
  readonly entry: Layer | OutboxEntry | SinkRejects;
  readonly times: Ranges;
}

/** Result files' rows at their `times`, fitted to `columns`. Files that are alike in those two ways share one scan. */
export async function readFiles(
  task: ReadTask,
  snapshot: Snapshot,
  columns: Schema,
  files: readonly FileScan[],
  marks: readonly string[],
): Promise<Relation[]> {
  const groups = new Map<string, FileScan[]>();
  for (const scan of files) {
    const { entry, times } = scan;
    const name = JSON.stringify([entry.schema, times, isChangelogEntry(entry), revisionOfAllRows(entry)]);
    groups.set(name, [...(groups.get(name) ?? []), scan]);
  }
  const scanOf = async (group: readonly FileScan[]): Promise<Relation> => {
    const [{ entry, times }] = group as [FileScan];
    const stored = schemaIn(snapshot, entry.schema);
    const rows = await rowsOfFiles(
      task,
      stored,
      group.map((scan) => scan.entry),
    );
    return `(SELECT ${[...conformed(stored, columns), "_time", "_id", ...marks]} FROM ${rows} WHERE ${inRanges("_time", times)})`;
  };
  return settleAll([...groups.values()].map(scanOf));
}

/** The entries are all of one kind. */
async function rowsOfFiles(task: ReadTask, columns: Schema, entries: readonly FileScan["entry"][]): Promise<Relation> {
  if (entries.every(isChangelogEntry)) return readChangelog(task, columns, entries);
  const rows = parquet(await task.localPaths(entries.map(({ file }) => file)));
  const revision = entries[0] && revisionOfAllRows(entries[0]);
  return revision === undefined ? rows : `(SELECT * REPLACE (${revision}::BIGINT AS _order) FROM ${rows})`;
}

function revisionOfAllRows(entry: FileScan["entry"]): number | undefined {
  return "isOneRevision" in entry && entry.isOneRevision ? entry.revision : undefined;
}
