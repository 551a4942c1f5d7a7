import { together } from "../base/concurrency.ts";
import { limits } from "../base/limits.ts";
import { outlast, repeat } from "../base/supervise.ts";
import { allTime, type Ranges, union } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import { jobIn } from "../catalog/jobs/read.ts";
import { streamLease } from "../catalog/leases.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { differs, nextChange } from "../catalog/watch.ts";
import { refresh } from "../engine/refresh/refresh.ts";
import { outputCellAt } from "../operators/common/analysis/reach.ts";
import type { Workspace } from "../operators/common/evaluation/operator-state.ts";
import { streamsOf } from "../operators/step.ts";
import type { Runtime } from "../storage/runtime.ts";
import { expireResults, newestOf, tendJob } from "./maintain.ts";
import type { Ownership } from "./owner.ts";
import { entriesOf, pollMs } from "./polling.ts";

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
  runtime: Runtime,
  job: JobSpec,
  workspace: Workspace,
  { guard, signal }: Ownership,
  isSharded = false,
): Promise<void> {
  const { catalog, clock } = runtime;
  const watched = entriesOf(job);
  const levels = job.levels.map(({ everyMs }) => ({
    paceMs: everyMs * 0.4,
    ranAt: -Infinity,
    isNews: differs(watched, undefined),
    isBehind: false,
  }));
  const rowsMax = Math.min(limits.liveBulkRowsMax, runtime.memory.bulkRows(job.plan)) * (isSharded ? job.shards : 1);
  const readers = streamsOf(job.plan).map(streamLease);
  let wanted: number | undefined;
  let expiredAt = -Infinity;

  // In turn with refreshes, since it would make one that is under way conflict.
  const expire = async (): Promise<void> => {
    if (Math.abs(clock.now() - expiredAt) < limits.upkeepEveryMs) return;
    await expireResults(runtime, job, guard);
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
      const waitMs = Math.min(...pending.map(waitOf), pollMs(runtime, snapshot, readers, oftenMs));
      return nextChange(runtime, differs(watched, snapshot), waitMs, stop);
    }
    const times = levelTimes(snapshot, job);
    const scope = union(...due.map((level) => times[levels.indexOf(level)] ?? []));
    const order = { scope, rowsMax, isSharded, guard, signal: stop };
    // New records are published before any bulk work begins, and bulk work gets a turn however many there are.
    const quick = await refresh(runtime, job, workspace, { ...order, quickOnly: true });
    const isBehind = quick.left > 0 && (await refresh(runtime, job, workspace, order)).left > 0;
    for (const level of due) Object.assign(level, { ranAt: now, isNews: differs(watched, snapshot), isBehind });
    wanted = jobIn(snapshot, job).wanted;
  };

  const tend = async (stop: AbortSignal): Promise<void> => {
    await clock.sleep(limits.idlePollMs, stop);
    while (await tendJob(runtime, job, guard, stop));
  };

  return together(signal, [
    (stop) =>
      repeat(runtime, `refreshing "${job.name}"`, stop, () =>
        turn(stop).then(() => (stop.aborted ? undefined : expire()), outlast),
      ),
    (stop) => repeat(runtime, `folding the results of "${job.name}"`, stop, () => tend(stop)),
  ]);
}
