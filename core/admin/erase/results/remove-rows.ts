import { conflict } from "../../../base/errors.ts";
import { allTime, intersect, overlaps, type Ranges, union } from "../../../base/time/ranges.ts";
import type { Layer, TableName } from "../../../catalog/entries.ts";
import { listOutboxEntry } from "../../../catalog/job/outbox.ts";
import { hasSinks, jobIn } from "../../../catalog/job/read.ts";
import { savedPartialsTable, savedRejectsTable } from "../../../catalog/job/saved-aggregates.ts";
import { invalidateResults, noteErased, noteResultChange } from "../../../catalog/job/transitions.ts";
import type { Draft } from "../../../catalog/snapshot.ts";
import type { StreamTimes } from "../../../catalog/stream/coverage.ts";
import { expiredTimes, vanishedTimes } from "../../../catalog/stream/holes.ts";
import { timesOfFile } from "../../../engine/compute/difference.ts";
import { planStateReset } from "../../../engine/state-reset.ts";
import { partialNames } from "../../../operators/aggregate/partials.ts";
import type { AggregateStep } from "../../../operators/aggregate/step.ts";
import {
  byTheirNames,
  type CarriedColumn,
  carriedColumns,
} from "../../../operators/common/analysis/carried-columns.ts";
import { toWindowEdges } from "../../../operators/common/analysis/output-windows.ts";
import { affectedBy } from "../../../operators/common/analysis/reach.ts";
import { savedKeyOf, savingAggregatesOf } from "../../../operators/common/analysis/saved-aggregates.ts";
import { processesOf, stepsOf } from "../../../operators/common/analysis/tree.ts";
import type { Step } from "../../../operators/step.ts";
import { during, type Relation } from "../../../sql/text.ts";
import { storeOutboxEntry } from "../../../storage/results/write-results.ts";
import { type Attempt, attempt, type JobErasure } from "./job-erasure.ts";
import { type FileRows, filesWhere, foldPatches, type Rewritten, rewriteLayer } from "./rewrite-layers.ts";

// No refresh can take an expired record out of what was made of it. These delete the rows that carry an erased value, and
// leave everyone else's as they are.

/** Which rows of a table to delete, and what follows from that. */
export interface Removal {
  readonly table: TableName;
  readonly times: Ranges;
  /** Where the table's rows have the stream's `columns`. */
  carried(columns: readonly string[]): CarriedColumn[];
  /** Set if each of those places is a list of values. The erased ones are then taken out of it, and its row stays. */
  readonly areLists?: boolean;
  /** Gives what else the commit must write. `times` are those of the deleted rows. */
  follow?(attempt: Attempt, files: readonly Rewritten[], times: Ranges): Promise<(draft: Draft) => void>;
}

/** Deletes rows in one commit, and gives their number. */
export async function removeRows(erasure: JobErasure, removal: Removal): Promise<number> {
  const { table, times } = removal;
  const { name } = erasure.job;
  if (times.length === 0) return 0;
  return attempt(erasure, async (first) => {
    const carried = removal.carried(first.erased.columns);
    if (carried.length === 0) return 0;
    await foldPatches(erasure, table, times);
    const attempt = { ...first, snapshot: await first.task.snapshot() };
    const { task, erased } = attempt;
    const isWanted = (layer: Layer): boolean =>
      layer.table === table && layer.kind === "base" && overlaps(layer.ranges, times);
    const files: Rewritten[] = [];
    for (const layer of await filesWhere(attempt, name, isWanted)) {
      const find = ({ rows, columns }: FileRows): Promise<Relation> =>
        removal.areLists
          ? erased.listing(rows, "_key", carried)
          : erased.carrying(during(rows, intersect(times, layer.ranges)), "_key", columns, carried);
      const amend = removal.areLists ? ({ rows }: FileRows) => erased.withoutListed(rows, carried) : undefined;
      const file = await rewriteLayer(attempt, name, layer, find, amend);
      if (file) files.push(file);
    }
    if (files.length === 0) return 0;

    const deletes = files.flatMap((file) => file.deletes ?? []);
    const changed: Ranges[] = [];
    for (const patch of deletes) changed.push(await timesOfFile(task, patch));
    const follow = await removal.follow?.(attempt, files, union(...changed));
    await task.catalog.commit((draft) => {
      for (const file of files) file.list(draft);
      noteErased(draft, name);
      follow?.(draft);
    });
    return deletes.reduce((sum, { rows }) => sum + rows, 0);
  });
}

/** Deletes from the job's own rows. Its sinks and the jobs that read it hear of that as of a re-run. */
export function removeResultRows(erasure: JobErasure, times: Ranges): Promise<number> {
  const { job } = erasure;
  return removeRows(erasure, {
    table: "rows",
    times,
    carried: (columns) => carriedInRows(erasure, columns),
    async follow({ task, snapshot }, files, changed) {
      const entries: Awaited<ReturnType<typeof storeOutboxEntry>>[] = [];
      const isForSinks = hasSinks(snapshot, job.name);
      for (const { columns, deletes } of isForSinks ? files : [])
        if (deletes)
          entries.push(await storeOutboxEntry(task, { job: job.name, name: "rows", columns }, deletes, true));
      return (draft) => {
        const { revision, seal } = jobIn(draft, job);
        if (hasSinks(draft, job.name) !== isForSinks || seal?.to !== jobIn(snapshot, job).seal?.to)
          throw conflict(`The sinks or the seal of "${job.name}" changed while records were being erased from it.`);
        for (const entry of entries) listOutboxEntry(draft, job.name, { ...entry, revision, isOneRevision: true });
        noteResultChange(draft, job.name, { times: changed, byRecords: [] });
      };
    },
  });
}

/** An earlier version's rows may have a column that today's lack. That is known only by its name. */
export function carriedInRows({ job, stream }: JobErasure, columns: readonly string[]): CarriedColumn[] {
  const dropped = columns.filter((column) => !Object.hasOwn(job.plan.columns, column));
  return [...carriedColumns(job.plan, stream.name, columns), ...byTheirNames(dropped)];
}

/** A reject's record is the input of one of the steps. */
export function removeRejects(erasure: JobErasure, table: TableName, times: Ranges): Promise<number> {
  const { job, stream } = erasure;
  const carried = (columns: readonly string[]): CarriedColumn[] => {
    const all = stepsOf(job.plan).flatMap((step) => carriedColumns(step, stream.name, columns));
    return inField("record", [...new Map(all.map((each) => [JSON.stringify(each), each])).values()]);
  };
  return removeRows(erasure, { table, times, carried });
}

/** From what an aggregate over all time has saved, deletes an erased value's own groups, and its place in distinct counts. */
export async function removeSavedGroups(erasure: JobErasure, key: string): Promise<void> {
  const { job, stream } = erasure;
  const step = job.code && savingAggregatesOf(job.plan).find((each) => savedKeyOf(each) === key);
  // What an earlier version saved is kept for a rollback, and no result includes it.
  const follow = async () => (draft: Draft) => {
    const { extents } = jobIn(draft, job);
    if (step)
      invalidateResults(draft, job, toWindowEdges(job.plan, affectedBy(job.plan, expiredTimes(draft), { extents })));
  };
  const carried = (columns: readonly string[]): CarriedColumn[] =>
    step ? carriedColumns(step, stream.name, columns) : byTheirNames(columns);
  await removeRows(erasure, { table: savedPartialsTable(key), times: [allTime], carried, follow });
  const counted = (columns: readonly string[]): CarriedColumn[] =>
    step ? countedDistinctly(step, stream.name, columns) : [];
  await removeRows(erasure, {
    table: savedPartialsTable(key),
    times: [allTime],
    carried: counted,
    areLists: true,
    follow,
  });
  await removeRejects(erasure, savedRejectsTable(key), [allTime]);
}

/** The partials that list the distinct values of one of a stream's columns. */
function countedDistinctly(step: AggregateStep, stream: string, columns: readonly string[]): CarriedColumn[] {
  const carried = carriedColumns(step.input, stream, columns);
  return Object.values(step.aggregates).flatMap((aggregate, at) => {
    if (aggregate.fn !== "countDistinct" || aggregate.arg.kind !== "column") return [];
    const { name } = aggregate.arg;
    const own = carried.filter(({ path }) => path.length === 1 && path[0] === name);
    return own.map(({ column }) => ({ column, path: partialNames(aggregate, at) }));
  });
}

/**
 * Deletes the saved calls whose records live on only there. Later calls may have read what those wrote, so the state is
 * built again from the rest, as it is for a new version.
 */
export async function removeSavedCalls(erasure: JobErasure): Promise<void> {
  const { job, stream, erasing } = erasure;
  const snapshot = erasing.context.catalog.latest;
  const { extents } = jobIn(snapshot, job);
  for (const step of processesOf(job.plan)) {
    const times = affectedBy(step.input, (source) => vanishedTimes(snapshot, source), { extents });
    await removeRows(erasure, {
      table: `calls.${step.name}`,
      times,
      carried: (columns) => inField("record", carriedColumns(step.input, stream.name, columns)),
      follow: async (_attempt, _files, removed) => (draft) => {
        const entry = jobIn(draft, job);
        const timesBelow = (each: Step, given: StreamTimes): StreamTimes => (each === step ? () => removed : given);
        const changed = affectedBy(job.plan, () => [], { extents: entry.extents, timesBelow });
        invalidateResults(draft, job, toWindowEdges(job.plan, changed), planStateReset(draft, entry, job.plan, true));
      },
    });
    await removeRejects(erasure, "calls-rejects", times);
  }
}

function inField(name: string, carried: readonly CarriedColumn[]): CarriedColumn[] {
  return carried.map(({ column, path }) => ({ column, path: [name, ...path] }));
}
