import { taskGroup } from "../base/concurrency.ts";
import { limits } from "../base/limits.ts";
import type { RetryContext } from "../base/supervise.ts";
import { rethrowAsTransient, supervise } from "../base/supervise.ts";
import { union } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import { jobIn } from "../catalog/job/read.ts";
import { streamLease } from "../catalog/leases.ts";
import { changedSince, waitForChange } from "../catalog/watch.ts";
import type { RefreshContext, RefreshRequest } from "../engine/refresh/refresh.ts";
import { refresh } from "../engine/refresh/refresh.ts";
import { bulkRowsOf } from "../operators/common/analysis/costs.ts";
import { streamsOf } from "../operators/common/analysis/tree.ts";
import type { OperatorState } from "../operators/common/evaluation/operator-state.ts";
import type { MemoryBudget } from "../storage/memory-budget.ts";
import { LevelSchedule, levelTimes } from "./freshness.ts";
import type { Ownership } from "./lease-holder.ts";
import { expireResults, maintainJob } from "./maintain-job.ts";
import type { PollContext } from "./polling.ts";
import { entriesOf, pollMs } from "./polling.ts";

/** What keeping a job up to date uses. */
export interface JobLoopContext extends RetryContext, RefreshContext, PollContext {
  readonly memory: MemoryBudget;
}

/**
 * Keeps a job up to date until stopped, in two loops. One refreshes it, and the other compacts its result files.
 * Freshness levels decide only when each range is refreshed, and never what it gives.
 */
export function followJob(
  context: JobLoopContext,
  job: JobSpec,
  operatorState: OperatorState,
  { guard, signal }: Ownership,
  exchangeFor?: RefreshRequest["exchangeFor"],
): Promise<void> {
  const { catalog, clock } = context;
  const watched = entriesOf(job);
  const levels = job.levels.map((level) => new LevelSchedule(level, watched));
  const rowsPerProcess = Math.min(limits.liveBulkRowsMax, bulkRowsOf(job.plan, context.memory));
  const rowsMax = rowsPerProcess * (exchangeFor ? job.shards : 1);
  const readerLeases = streamsOf(job.plan).map(streamLease);
  const pollEveryMs = Math.max(Math.min(...levels.map(({ paceMs }) => paceMs)), limits.backoffMsMin);
  /** The last request of a `run --once`, for results without delay, that has been served. */
  let servedRequest: number | undefined;
  let expiredAt = -Infinity;

  const refreshOrWait = async (stop: AbortSignal): Promise<void> => {
    const snapshot = await catalog.snapshot();
    const now = clock.now();
    const { wanted } = jobIn(snapshot, job);
    const waits = levels.map((level) => level.waitMs(snapshot, now));
    const isDue = waits.map((waitMs) => (wanted === servedRequest ? waitMs <= 0 : waitMs < Infinity));
    if (!isDue.includes(true)) {
      const waitMs = Math.min(...waits, pollMs(context, snapshot, readerLeases, pollEveryMs));
      return waitForChange(context, changedSince(watched, snapshot), waitMs, stop);
    }

    const scope = union(...levelTimes(snapshot, job).filter((_, at) => isDue[at]));
    const request = { scope, rowsMax, exchangeFor, guard, signal: stop };
    // New records are published before any bulk work begins, and bulk work gets a turn however many there are.
    const quick = await refresh(context, job, operatorState, { ...request, quickOnly: true });
    const isBehind = quick.left > 0 && (await refresh(context, job, operatorState, request)).left > 0;
    for (const level of levels.filter((_, at) => isDue[at])) level.noteRefreshed(snapshot, now, isBehind);
    servedRequest = wanted;
  };

  const refreshTurn = async (stop: AbortSignal): Promise<void> => {
    await refreshOrWait(stop).catch(rethrowAsTransient);
    // Results expire between refreshes, since expiry would make one that is under way conflict.
    if (stop.aborted || Math.abs(clock.now() - expiredAt) < limits.maintenanceEveryMs) return;
    await expireResults(context, job, guard);
    expiredAt = clock.now();
  };

  const maintenanceTurn = async (stop: AbortSignal): Promise<void> => {
    await clock.sleep(limits.idlePollMs, stop);
    while (await maintainJob(context, job, guard, stop));
  };

  return taskGroup(signal, [
    (stop) => supervise(context, `refreshing "${job.name}"`, stop, () => refreshTurn(stop)),
    (stop) => supervise(context, `folding the results of "${job.name}"`, stop, () => maintenanceTurn(stop)),
  ]);
}
