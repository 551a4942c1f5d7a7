import { taskGroup } from "../base/concurrency.ts";
import { limits } from "../base/limits.ts";
import type { RetryContext } from "../base/supervise.ts";
import { rethrowAsTransient, supervise } from "../base/supervise.ts";
import { allTime, type Ranges, union } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import { jobIn } from "../catalog/jobs/read.ts";
import { streamLease } from "../catalog/leases.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { changedSince, waitForChange } from "../catalog/watch.ts";
import type { RefreshContext, RefreshRequest } from "../engine/refresh/refresh.ts";
import { refresh } from "../engine/refresh/refresh.ts";
import { bulkRowsOf } from "../operators/common/analysis/costs.ts";
import { outputCellAt } from "../operators/common/analysis/output-windows.ts";
import { streamsOf } from "../operators/common/analysis/tree.ts";
import type { OperatorState } from "../operators/common/evaluation/operator-state.ts";
import type { MemoryBudget } from "../storage/memory-budget.ts";
import type { Ownership } from "./lease-holder.ts";
import { expireResults, maintainJob, newestOf } from "./maintain.ts";
import type { PollContext } from "./polling.ts";
import { entriesOf, pollMs } from "./polling.ts";

/** What keeping a job up to date uses. */
export interface JobLoopContext extends RetryContext, RefreshContext, PollContext {
  readonly memory: MemoryBudget;
}

/** The output times of each freshness level. A window belongs to the youngest level that any of it is in. */
export function levelTimes(snapshot: Snapshot, job: JobSpec): Ranges[] {
  const newest = newestOf(snapshot, job);
  const edges = job.levels.map(({ ageMs }) => Math.max(outputCellAt(job.plan, newest - ageMs).from, allTime.from));
  return edges.map((from, at) =>
    union([{ from: at === edges.length - 1 ? allTime.from : from, to: edges[at - 1] ?? allTime.to }]),
  );
}

/** Refreshes a job until stopped. Levels decide only when each range is refreshed, never what it gives. */
export function followJob(
  context: JobLoopContext,
  job: JobSpec,
  operatorState: OperatorState,
  { guard, signal }: Ownership,
  exchangeFor?: RefreshRequest["exchangeFor"],
): Promise<void> {
  const { catalog, clock } = context;
  const watched = entriesOf(job);
  const levels = job.levels.map(({ everyMs }) => ({
    paceMs: everyMs * 0.4,
    ranAt: -Infinity,
    isNews: changedSince(watched, undefined),
    isBehind: false,
  }));
  const rowsMax =
    Math.min(limits.liveBulkRowsMax, bulkRowsOf(job.plan, context.memory)) * (exchangeFor ? job.shards : 1);
  const readers = streamsOf(job.plan).map(streamLease);
  let wanted: number | undefined;
  let expiredAt = -Infinity;

  // In turn with refreshes, since it would make one that is under way conflict.
  const expire = async (): Promise<void> => {
    if (Math.abs(clock.now() - expiredAt) < limits.maintenanceEveryMs) return;
    await expireResults(context, job, guard);
    expiredAt = clock.now();
  };

  const turn = async (stop: AbortSignal): Promise<void> => {
    const snapshot = await catalog.snapshot();
    const now = clock.now();
    const isWanted = jobIn(snapshot, job).wanted !== wanted;
    // A clock that was set back must not hold a level up until it catches up again.
    const waitOf = ({ paceMs, ranAt }: (typeof levels)[number]): number => (now < ranAt ? 0 : ranAt + paceMs - now);
    const pending = levels.filter((level) => level.isNews(snapshot) || level.isBehind);
    const due = pending.filter((level) => isWanted || level.isBehind || waitOf(level) <= 0);
    if (due.length === 0) {
      const oftenMs = Math.max(Math.min(...levels.map(({ paceMs }) => paceMs)), limits.backoffMsMin);
      const waitMs = Math.min(...pending.map(waitOf), pollMs(context, snapshot, readers, oftenMs));
      return waitForChange(context, changedSince(watched, snapshot), waitMs, stop);
    }
    const times = levelTimes(snapshot, job);
    const scope = union(...due.map((level) => times[levels.indexOf(level)] ?? []));
    const request = { scope, rowsMax, exchangeFor, guard, signal: stop };
    // New records are published before any bulk work begins, and bulk work gets a turn however many there are.
    const quick = await refresh(context, job, operatorState, { ...request, quickOnly: true });
    const isBehind = quick.left > 0 && (await refresh(context, job, operatorState, request)).left > 0;
    for (const level of due) Object.assign(level, { ranAt: now, isNews: changedSince(watched, snapshot), isBehind });
    wanted = jobIn(snapshot, job).wanted;
  };

  const maintain = async (stop: AbortSignal): Promise<void> => {
    await clock.sleep(limits.idlePollMs, stop);
    while (await maintainJob(context, job, guard, stop));
  };

  return taskGroup(signal, [
    (stop) =>
      supervise(context, `refreshing "${job.name}"`, stop, () =>
        turn(stop).then(() => (stop.aborted ? undefined : expire()), rethrowAsTransient),
      ),
    (stop) => supervise(context, `folding the results of "${job.name}"`, stop, () => maintain(stop)),
  ]);
}
