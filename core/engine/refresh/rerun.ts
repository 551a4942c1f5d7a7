import { conflict } from "../../catalog/catalog.ts";
import type { Hole } from "../../catalog/entries.ts";
import { newLease, unguarded } from "../../catalog/leases.ts";
import { countOffsets, offsetsOf } from "../../catalog/offsets.ts";
import { type Snapshot, timeOf } from "../../catalog/snapshot.ts";
import { batchesIn, coverageOf, streamIn, updateStream } from "../../catalog/streams.ts";
import { invalid } from "../../errors.ts";
import { limits } from "../../limits.ts";
import type { JobSpec } from "../../plan/job.ts";
import { affectedBy, reachOf, wholeWindows } from "../../plan/reach.ts";
import { processesOf, streamsOf } from "../../plan/step.ts";
import type { Progress, RerunReport } from "../../reports/reports.ts";
import type { Runtime } from "../../runtime.ts";
import { names } from "../../sql/text.ts";
import { Task } from "../../task.ts";
import { Backlog } from "../../tiers/backlog.ts";
import { rowsWithin } from "../../time/buckets.ts";
import { formatInstant, formatRange } from "../../time/instant.ts";
import {
  allTime,
  hull,
  intersect,
  overlaps,
  type Range,
  type Ranges,
  since,
  subtract,
  union,
} from "../../time/ranges.ts";
import { addExtents } from "../evaluate/sessions.ts";
import { Workspace } from "../evaluate/workspace.ts";
import { persist } from "../run/persist.ts";
import { extentOf } from "../status.ts";
import { announceRerun, owedTimes } from "./announce-rerun.ts";
import {
  beforeAndAfter,
  type Computed,
  computeWhole,
  evaluationOf,
  publishWhole,
  replayAll,
  writeDifference,
} from "./compute.ts";
import { divide, rowsInReach } from "./plan-refresh.ts";
import { Publication } from "./publication.ts";
import { changeSlices, jobIn, vanishedTimes } from "./slices.ts";
import { checkRollback, currentEntry, makeCurrent } from "./versions.ts";

export interface RerunOrder {
  readonly range: Range;
  readonly dryRun: boolean;
  readonly rollback: boolean;
  readonly signal?: AbortSignal | undefined;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
}

interface RerunPlan {
  readonly times: Ranges;
  readonly chunks: readonly { readonly times: Ranges; readonly rows: number }[];
  readonly skipped: ReadonlyMap<string, readonly Hole[]>;
  readonly report: Omit<RerunReport, "added" | "changed" | "removed" | "dryRun">;
}

/** The dry run and the real one share this. It refuses a range whose input is gone. */
export function planRerun(snapshot: Snapshot, job: JobSpec, range: Range, rowsMax: number): RerunPlan {
  const { plan } = job;
  const entry = jobIn(snapshot, job);
  const times = intersect(wholeWindows(plan, [range]), since(entry.keptFrom));
  const gone = intersect(
    times,
    affectedBy(plan, (stream) => vanishedTimes(snapshot, stream), entry),
  ).at(-1);
  if (gone || times.length === 0) {
    const from = formatInstant(gone?.to ?? entry.keptFrom);
    throw invalid(
      gone
        ? `Input of "${job.name}" before ${from} has expired or been lost, so its results there can't be computed again.`
        : `"${job.name}" keeps no results before ${from}.`,
      gone?.to === times.at(-1)?.to
        ? "Choose a later range. The results were left as they are."
        : `Run it again with --from ${from}.`,
    );
  }
  const rowsOf = (some: Ranges): number =>
    rowsInReach(plan, entry.extents, (stream) => batchesIn(snapshot, stream).flatMap((batch) => batch.times), some);
  const reach = [...reachOf(plan, times, entry.extents)];
  const skippedIn = (stream: string, ranges: Ranges): Hole[] =>
    streamIn(snapshot, stream).holes.filter((hole) => hole.kind === "skipped" && overlaps([hole.times], ranges));
  // An open end is shown as the end of the data.
  const shown = (ranges: Ranges, extent: Ranges): Range => {
    const [{ from, to } = range] = hull(ranges);
    return {
      from: from === allTime.from ? (extent[0]?.from ?? from) : from,
      to: to === allTime.to ? (extent.at(-1)?.to ?? to) : to,
    };
  };
  const reads = reach.map(([stream, ranges]) => {
    const segments = snapshot.all("segment", stream).filter((segment) => overlaps(segment.times, ranges));
    return {
      stream,
      ...formatRange(shown(ranges, union(batchesIn(snapshot, stream).flatMap((batch) => batch.times)))),
      archiveRows: Math.round(
        rowsWithin(
          segments.flatMap((segment) => segment.times),
          ranges,
        ),
      ),
      segments: segments.length,
      logRows: Math.round(
        rowsWithin(
          snapshot.all("read", stream).flatMap((batch) => batch.times),
          ranges,
        ),
      ),
      skippedOffsets: countOffsets(offsetsOf(skippedIn(stream, ranges))),
    };
  });
  return {
    times,
    chunks: divide(plan, times, rowsOf, rowsMax).map((chunk) => ({
      times: chunk,
      rows: Math.ceil(rowsOf(chunk)),
    })),
    skipped: new Map(reach.map(([stream, ranges]) => [stream, skippedIn(stream, ranges)])),
    report: { ...formatRange(shown(times, extentOf(snapshot, plan, entry))), reads },
  };
}

/** Recomputes a range from nothing, and swaps all of it in with one commit. */
export async function rerun(runtime: Runtime, job: JobSpec, order: RerunOrder): Promise<RerunReport> {
  const { dryRun, rollback, signal } = order;
  const seen = await runtime.catalog.snapshot();
  if (!dryRun) checkRollback(seen, job, rollback);
  const { skipped } = planRerun(seen, job, order.range, Infinity);
  if (!dryRun) await readSkipped(runtime, job, skipped, signal);
  const workspace = new Workspace(runtime);
  const attempt = (): Promise<RerunReport> =>
    Task.run(runtime, signal, (task) => recompute(task, job, workspace, order, skipped));
  return persist(runtime, `re-running "${job.name}"`, signal, attempt).finally(() => workspace.close());
}

async function readSkipped(
  runtime: Runtime,
  job: JobSpec,
  skipped: RerunPlan["skipped"],
  signal: AbortSignal | undefined,
): Promise<void> {
  for (const stream of streamsOf(job.plan)) {
    const wanted = offsetsOf(skipped.get(stream.name) ?? []);
    if (countOffsets(wanted) === 0) continue;
    const reopen = (hole: Hole): Hole =>
      hole.kind === "skipped" && overlaps([hole], wanted[hole.lane] ?? [])
        ? { ...hole, kind: "unread", wanted: true, accepted: undefined }
        : hole;
    await runtime.catalog.commit((draft) =>
      updateStream(draft, stream.name, ({ holes }) => ({ holes: holes.map(reopen) })),
    );
    const backlog = new Backlog(runtime, stream, unguarded);
    await persist(runtime, `reading "${stream.name}"`, signal, () =>
      backlog.drain((holes) => holes.filter((hole) => hole.wanted), signal),
    );
  }
}

async function recompute(
  task: Task,
  job: JobSpec,
  workspace: Workspace,
  order: RerunOrder,
  skipped: RerunPlan["skipped"],
): Promise<RerunReport> {
  const { catalog, host } = task.runtime;
  const snapshot = await task.snapshot();
  const plan = planRerun(snapshot, job, order.range, task.runtime.memory.bulkRows(job.plan));
  const coverage = coverageOf(snapshot, streamsOf(job.plan));
  const evaluation = evaluationOf(task, snapshot, job, coverage);
  const publication = order.dryRun ? undefined : new Publication(task, job.name);
  const replays = processesOf(job.plan).length > 0;
  if (replays) await replayAll(evaluation, workspace, { since: allTime.from }, publication, 0);
  const total = plan.chunks.reduce((sum, { rows }) => sum + rows, 0);
  const results: Computed[] = [];
  let done = 0;
  for (const { times, rows } of plan.chunks) {
    order.onProgress?.({ task: `Re-running ${job.name}`, done, total });
    const computed = await task.scoped(() => computeWhole(evaluation, times));
    if (publication) await publishWhole(job, publication, computed);
    results.push(computed);
    done += rows;
  }
  order.onProgress?.({ task: `Re-running ${job.name}`, done, total });
  if (!publication) return { ...plan.report, ...(await countDifference(task, snapshot, job, results)), dryRun: true };

  // Live results wait from here to the swap, so that the difference is exactly what the swap does.
  const { snapshot: fenced, result: owed } = await catalog.commit((draft) => {
    if (jobIn(draft, job).version !== jobIn(snapshot, job).version) currentEntry(draft, job);
    const unpublished = owedTimes(draft, job, coverage, skipped);
    makeCurrent(draft, job, order.rollback);
    const entry = jobIn(draft, job);
    draft.put("job", job.name, {
      ...entry,
      revision: entry.revision + 1,
      fence: newLease(task.id, host, timeOf(draft.stamp) + limits.fenceMs),
    });
    return unpublished;
  });
  try {
    const revision = jobIn(fenced, job).revision + 1;
    const difference = await countDifference(task, fenced, job, results);
    for (const computed of fenced.all("sink", job.name).length > 0 ? results : []) {
      const patch = await writeDifference(task, fenced, job, computed, revision);
      await announceRerun(task, job, publication, patch, { revision, owed });
    }
    await catalog.commit((draft) => {
      const entry = currentEntry(draft, job);
      if (entry.revision + 1 !== revision) throw conflict(`Another re-run of "${job.name}" swapped in first.`);
      publication.apply(draft);
      draft.put("job", job.name, {
        ...entry,
        revision,
        slices: changeSlices(entry.slices, plan.times, { version: job.version, coverage }),
        extents: addExtents(entry.extents, evaluation.sessions.extents),
        rebuilding: subtract(entry.rebuilding, plan.times),
        state: replays ? { version: job.version, coverage, token: task.id } : undefined,
        fence: undefined,
      });
    });
    return { ...plan.report, ...difference, dryRun: false };
  } catch (error) {
    const lift = catalog.commit((draft) => {
      const entry = jobIn(draft, job);
      if (entry.fence?.owner === task.id) draft.put("job", job.name, { ...entry, fence: undefined });
    });
    // A fence that can't be lifted lapses, at once if this process ends.
    await lift.catch(() => {});
    throw error;
  }
}

async function countDifference(
  task: Task,
  snapshot: Snapshot,
  job: JobSpec,
  results: readonly Computed[],
): Promise<Pick<RerunReport, "added" | "changed" | "removed">> {
  const sum = { added: 0, changed: 0, removed: 0 };
  const differs = [...names(job.plan.columns), "_time"]
    .map((name) => `a.${name} IS DISTINCT FROM b.${name}`)
    .join(" OR ");
  for (const computed of results) {
    const [before, after] = await beforeAndAfter(task, snapshot, job, computed);
    const [[added = 0, changed = 0, removed = 0] = []] =
      await task.sql.numbers(`SELECT count(*) FILTER (a._time IS NULL),
      count(*) FILTER (a._time IS NOT NULL AND b._time IS NOT NULL AND (${differs})), count(*) FILTER (b._time IS NULL)
      FROM ${before} a FULL JOIN ${after} b ON a._id = b._id`);
    sum.added += added;
    sum.changed += changed;
    sum.removed += removed;
  }
  return sum;
}
