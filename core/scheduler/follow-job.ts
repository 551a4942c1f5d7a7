import { taskGroup } from "../base/concurrency.ts";
import { limits } from "../base/limits.ts";
import type { RetryContext } from "../base/supervise.ts";
import { rethrowAsTransient, supervise } from "../base/supervise.ts";
import type { JobSpec } from "../builder/job.ts";
import type { RefreshRequest } from "../engine/refresh/refresh.ts";
import { bulkRowsOf } from "../operators/common/analysis/costs.ts";
import type { OperatorState } from "../operators/common/evaluation/operator-state.ts";
import { isMirror } from "../operators/mirror/step.ts";
import type { MemoryBudget } from "../storage/memory-budget.ts";
import { AutomaticSeals } from "./automatic-seals.ts";
import { followMirror, type MirrorContext } from "./follow-mirror.ts";
import { JobFollower } from "./job-follower.ts";
import type { Ownership } from "./lease-holder.ts";
import { expireResults, nextJobChore } from "./maintain-job.ts";
import type { Maintained, MaintenanceRounds } from "./maintenance-rounds.ts";
import type { PollContext } from "./polling.ts";
import type { LiveJobContext } from "./tick/live-job.ts";

/** What keeping a job up to date uses. */
export interface JobLoopContext extends RetryContext, LiveJobContext, PollContext, MirrorContext {
  readonly memory: MemoryBudget;
  readonly maintenance: MaintenanceRounds;
}

/** Keeps one of `jobs` up to date until stopped. Beside its ticks, one loop refreshes it, and another compacts its results. */
export async function followJob(
  context: JobLoopContext,
  job: JobSpec,
  jobs: readonly JobSpec[],
  operatorState: OperatorState,
  ownership: Ownership,
  exchangeFor?: RefreshRequest["exchangeFor"],
): Promise<void> {
  if (isMirror(job)) return followMirror(context, job, ownership);
  const { clock } = context;
  const { guard, signal } = ownership;
  const rowsPerProcess = Math.min(limits.liveBulkRowsMax, bulkRowsOf(job.plan, context.memory));
  const rowsMax = rowsPerProcess * (exchangeFor ? job.shards : 1);
  const follower = new JobFollower(context, job, operatorState, ownership, { rowsMax, exchangeFor });
  const seals = new AutomaticSeals(context, job);
  const hasUpkeep = job.keepMs !== undefined || job.sealAfterMs !== undefined;
  const upkeepMs = hasUpkeep ? limits.maintenanceEveryMs : Infinity;
  let keptUpAt = -Infinity;

  const refreshTurn = async (stop: AbortSignal): Promise<void> => {
    // Results expire and are sealed between refreshes, since either would make one that is under way conflict.
    if (Math.abs(clock.now() - keptUpAt) >= limits.maintenanceEveryMs) {
      await expireResults(context, job, jobs, guard);
      await seals.sealWhatIsDue(guard, stop);
      keptUpAt = clock.now();
    }
    await follower.refreshOrWait(stop, upkeepMs * context.ticker.slowdown).catch(rethrowAsTransient);
  };

  const doing = `folding the results of "${job.name}"`;
  const maintained: Maintained = { kind: "job", name: job.name, doing, nextChore: () => nextJobChore(context, job) };

  // The first turn lasts until the first chore, so even an error in that one is no sign of a wrong config.
  const maintenanceTurn = (stop: AbortSignal): Promise<void> =>
    context.maintenance.maintain(maintained, guard, stop).catch(rethrowAsTransient);

  await taskGroup(signal, [
    (stop) => supervise(context, `refreshing "${job.name}"`, stop, () => refreshTurn(stop)),
    (stop) => supervise(context, doing, stop, () => maintenanceTurn(stop)),
  ]).finally(() => follower.live.close());
}
