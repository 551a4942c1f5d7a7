import { conflict } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { coarsenRanges } from "../../base/time/buckets.ts";
import { hull, intersect, overlaps, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { Layer, TableName } from "../../catalog/entries.ts";
import { isPage } from "../../catalog/index/pages.ts";
import { isChangelogEntry } from "../../catalog/job/changelog.ts";
import { cutLayers, layerNow, layersIn, listLayer } from "../../catalog/job/layers.ts";
import { revisionsBesideTicks } from "../../catalog/job/read.ts";
import type { Guard } from "../../catalog/leases.ts";
import { isStored } from "../../catalog/objects.ts";
import { noteSchema, schemaIn } from "../../catalog/schemas.ts";
import type { Draft, Snapshot } from "../../catalog/snapshot.ts";
import type { TaskContext } from "../tasks/task-runner.ts";
import { layersOf, type ResultTable, readResults } from "./read-results.ts";
import { storeLayer, writeResults } from "./write-results.ts";

// Each refresh adds layers to a job's results, and each layer slows reads. Compaction rewrites a range as one base.

export interface ResultCompaction {
  readonly table: TableName;
  /** Rows are rewritten with the columns that they have, so that none of an earlier version's are lost. */
  readonly schema: string;
  readonly times: Ranges;
}

/** The next range to compact, if any: where patches have piled up, or else where bases are small, much cut or inline. */
export function planResultCompaction(snapshot: Snapshot, job: string): ResultCompaction | undefined {
  const all = layersIn(snapshot, job);
  for (const key of new Set(all.map(({ table, schema }) => `${table} ${schema}`))) {
    const layers = all.filter(({ table, schema }) => key === `${table} ${schema}`);
    const [first] = layers;
    if (!first) continue;
    const others = all.filter((layer) => layer.table === first.table && layer.schema !== first.schema);
    // Times that also have layers with other columns are left alone, since a base has only one set of columns.
    const mixed = union(...others.map(({ ranges }) => ranges));
    const times = subtract(patchedTimes(layers) ?? crowdedTimes(layers) ?? inlineTimes(layers) ?? [], mixed);
    const inside = layers.filter(({ ranges }) => intersect(ranges, times).length > 0);
    if (inside.length > 1 || inside.some(({ kind }) => kind === "patch"))
      return { table: first.table, schema: first.schema, times };
  }
  return undefined;
}

/** The times of the patches, if there are too many of them or they are too large. */
function patchedTimes(layers: readonly Layer[]): Ranges | undefined {
  const patches = layers.filter(({ kind }) => kind === "patch");
  const bytes = patches.reduce((sum, { file }) => sum + file.bytes, 0);
  if (patches.length <= limits.patchesMax && bytes <= limits.patchBytesMax) return undefined;
  const times = patches.flatMap(({ ranges }) => ranges);
  return coarsenRanges(times, limits.predicateRangesMax);
}

/** The times of a base that has been cut into too many ranges, or of a run of small bases. */
function crowdedTimes(layers: readonly Layer[]): Ranges | undefined {
  const paged = union(...layers.filter(isPage).map(({ ranges }) => ranges));
  const timesOf = (some: readonly Layer[]): Ranges => hull(union(...some.map(({ ranges }) => ranges)));
  const bases = layers
    .filter((layer) => layer.kind === "base" && !isPage(layer))
    .sort((a, b) => (a.ranges[0]?.from ?? 0) - (b.ranges[0]?.from ?? 0));
  const fragmented = bases.find(({ ranges }) => ranges.length > limits.layerRangesMax);
  if (fragmented) return hull(fragmented.ranges);
  let run: Layer[] = [];
  for (const base of bases) {
    // A run must not span a page's times, since there is no bound on the rows that those have.
    const grown = [[...run, base], [base]].find((some) => !overlaps(timesOf(some), paged)) ?? [];
    run = base.rows < limits.layerRowsMax / 2 ? grown : [];
    if (run.length >= limits.compactionFanIn) return timesOf(run);
  }
  return undefined;
}

/** The times of the bases that are in the catalog itself, once they are together too large for it. */
function inlineTimes(layers: readonly Layer[]): Ranges | undefined {
  const inline = layers.filter(({ kind, file }) => kind === "base" && !isStored(file));
  const bytes = inline.reduce((sum, { file }) => sum + file.bytes, 0);
  if (inline.length < 2 || bytes <= limits.inlineBytesMax) return undefined;
  const times = inline.flatMap(({ ranges }) => ranges);
  return coarsenRanges(times, limits.predicateRangesMax);
}

/** Compacts a range. No row changes, so the job's revision doesn't, and patches published meanwhile stay on top. */
export function compactResults(
  context: TaskContext,
  snapshot: Snapshot,
  job: string,
  { table: name, schema, times }: ResultCompaction,
  guard: Guard,
  signal?: AbortSignal,
): Promise<void> {
  return context.tasks.run(signal, async (task) => {
    const table = { job, name, columns: schemaIn(task.pin(snapshot), schema) };
    const rows = await readResults(task, snapshot, table, times);
    const written = await writeResults(task, table.columns, `(FROM ${rows} ORDER BY _time)`, "base");
    const base = written && (await storeLayer(task, table, written, "base", times));
    await context.catalog.commit((draft) => {
      guard(draft);
      replaceLayers(draft, snapshot, table, times, base);
    });
  });
}

/** Puts a base in place of the layers that a snapshot had at some times. It throws if any has been replaced since. */
export function replaceLayers(
  draft: Draft,
  snapshot: Snapshot,
  table: ResultTable,
  times: Ranges,
  base: Layer | undefined,
): void {
  const { job } = table;
  const replaced = layersOf(snapshot, table, times).flatMap((seen) => {
    const layer = layerNow(draft, job, seen);
    if (layer && subtract(intersect(seen.ranges, times), layer.ranges).length === 0) return layer;
    // A tick may have moved a small patch of rows into its own, which stays on top.
    if (!layer && table.name === "rows" && isChangelogEntry(seen) && hasOnlyTicked(snapshot, draft, job)) return [];
    throw conflict(`Results of "${job}" were replaced while they were being folded.`);
  });
  cutLayers(draft, job, replaced, times);
  noteSchema(draft, table.columns);
  if (base) listLayer(draft, job, base);
}

function hasOnlyTicked(before: Snapshot, after: Snapshot, job: string): boolean {
  const [was, is] = [before.get("job", job), after.get("job", job)];
  return was !== undefined && is !== undefined && revisionsBesideTicks(was) === revisionsBesideTicks(is);
}
