import { assert } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { coarsenRanges } from "../../base/time/buckets.ts";
import { allTime, intersect, overlaps, type Ranges, since, subtract, union, until } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Layer, LayerPage } from "../../catalog/entries.ts";
import { heightOf, isPage } from "../../catalog/index/pages.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { schemaId } from "../../catalog/schemas.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { rowsTable } from "../../engine/compute/tables.ts";
import { jobStatus } from "../../engine/status.ts";
import { allStreamsOf } from "../../operators/common/analysis/tree.ts";
import { inRanges, type Relation } from "../../sql/text.ts";
import { layersOf, readPatches, readResults, upsertsOf } from "../../storage/results/read-results.ts";
import { RowFiles, rowColumns } from "../files/row-files.ts";
import type { IndexNode } from "../state.ts";
import { compareIndexes, type IndexChanges } from "./index-changes.ts";
import type { TableSource, Update } from "./source.ts";

/**
 * A job's results. Their own files can't serve, since the small ones and the newest changes are in the catalog, so the
 * rows are copied. Undefined unless this code is the job's current version.
 */
export function jobSource(snapshot: Snapshot, job: JobSpec): TableSource | undefined {
  if (snapshot.get("job", job.name)?.version !== job.version) return undefined;
  const roots = layersOf(snapshot, rowsTable(job), [allTime]).map(nodeOf);
  return {
    streams: allStreamsOf(job.plan).map(({ name }) => name),
    columns: rowColumns(job.plan.columns),
    timeColumn: "_time",
    status: jobStatus(snapshot, job),
    keptFrom: jobIn(snapshot, job).keptFrom,
    progress: { definition: `results ${schemaId(job.plan.columns)}`, roots },
    update: (update, before) => copyChanges(update, job, before?.roots ?? [], roots),
  };
}

function nodeOf(layer: Layer): IndexNode {
  const file = isPage<LayerPage>(layer) ? layer.file : undefined;
  return {
    id: `${layer.id} ${layer.file.hash}`,
    height: heightOf(layer),
    file,
    times: layer.ranges,
    rows: layer.rows,
    isPatch: layer.kind === "patch",
  };
}

async function copyChanges(
  { task, snapshot, files, purge }: Update,
  job: JobSpec,
  oldRoots: readonly IndexNode[],
  roots: readonly IndexNode[],
): Promise<void> {
  const changes = await compareIndexes(oldRoots, roots, async ({ file, times }) => {
    assert(file, "a page has a file");
    const nodes = ((await task.pages.read(file)) as readonly Layer[]).map(nodeOf);
    // What has been cut out of a page is cut out of all below it.
    return nodes.map((node) => ({ ...node, times: intersect(node.times, times) }));
  });
  const rows = new RowFiles(task, files, job.plan.columns, ["_time", "_id"]);
  const replace = (times: Ranges, condition: string, current: Relation): Promise<void> =>
    rows.replace({
      condition: `${inRanges("_time", times)} AND ${condition}`,
      divideBy: ["_id"],
      mayBeSame: true,
      files: () => files.during(times),
      rows: (isInShare) => `(FROM ${current} WHERE ${isInShare})`,
    });
  const table = rowsTable(job);
  const { rewritten, patched } = changedTimes(changes);
  for (const chunk of inChunks(rewritten, [...changes.before.values(), ...changes.after.values()])) {
    const times = coarsenRanges(chunk, limits.predicateRangesMax);
    await task.scoped(async () => replace(times, "true", await readResults(task, snapshot, table, times)));
  }
  if (patched.length > 0) {
    const times = coarsenRanges(patched, limits.predicateRangesMax);
    const { name } = await task.sql.table(await readPatches(task, snapshot, table, times));
    await replace(times, `_id IN (SELECT _id FROM ${name})`, upsertsOf(name));
  }
  await rows.compact(purge);
}

/**
 * The rows at a time are decided by the layers at that time, so they can have changed only where the layers have. Where
 * there are only new patches, no row has changed but those that a patch has.
 */
function changedTimes({ before, after }: IndexChanges): { rewritten: Ranges; patched: Ranges } {
  const onlyIn = (nodes: readonly IndexNode[], other: IndexChanges["before"]): Ranges =>
    union(nodes.flatMap(({ id, times }) => subtract(times, other.get(id)?.times ?? [])));
  const bases = [...after.values()].filter(({ isPatch }) => !isPatch);
  const patches = [...after.values()].filter(({ isPatch }) => isPatch);
  const rewritten = union(onlyIn([...before.values()], after), onlyIn(bases, before));
  return { rewritten, patched: subtract(onlyIn(patches, before), rewritten) };
}

/** Cuts times where layers begin, into parts of about one full file's rows, so that a whole history needn't fit on disk. */
function inChunks(times: Ranges, layers: readonly IndexNode[]): Ranges[] {
  const starts = layers
    .filter((layer) => overlaps(layer.times, times))
    .map((layer) => ({ from: layer.times[0]?.from ?? allTime.from, rows: layer.rows }))
    .sort((a, b) => a.from - b.from);
  const chunks: Ranges[] = [];
  let rest = times;
  let rowsSoFar = 0;
  for (const { from, rows } of starts) {
    if (rowsSoFar >= limits.layerRowsMax) {
      chunks.push(intersect(rest, until(from)));
      rest = intersect(rest, since(from));
      rowsSoFar = 0;
    }
    rowsSoFar += rows;
  }
  return [...chunks, rest].filter((chunk) => chunk.length > 0);
}
