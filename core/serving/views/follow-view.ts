import { taskGroup } from "../../base/concurrency.ts";
import { messageOf } from "../../base/errors.ts";
import { rethrowAsTransient, supervise } from "../../base/supervise.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Guard } from "../../catalog/leases.ts";
import { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import { JobFollower } from "../../scheduler/job-follower.ts";
import type { Ownership } from "../../scheduler/lease-holder.ts";
import { nextJobChore } from "../../scheduler/maintain-job.ts";
import type { Maintained } from "../../scheduler/maintenance-rounds.ts";
import type { ChangeListener } from "../../scheduler/tick/attachment.ts";
import type { LiveJob } from "../../scheduler/tick/live-job.ts";
import type { BudgetWatch } from "./budget-watch.ts";
import type { RefreshTurns } from "./refresh-turns.ts";
import { checkForeseenCost, refreshRowsMax } from "./view-cost.ts";
import { restoreViewState, saveViewState } from "./view-state.ts";

import type { ViewContext } from "./views.ts";

/** What following one view takes, beside its context. */
export interface FollowedView {
  readonly id: string;
  readonly job: JobSpec;
  readonly watch: BudgetWatch;
  readonly turns: RefreshTurns;
  readonly listener: ChangeListener;
  /** Is given the view's part in the ticks when that begins, and undefined when it ends. */
  onLive(live: LiveJob | undefined): void;
}

/** Keeps a view up to date for as long as this process owns it. Then it saves the view's operator state, and frees it. */
export async function followView(context: ViewContext, view: FollowedView, ownership: Ownership): Promise<void> {
  const { id, job, watch } = view;
  const { signal } = ownership;
  const guard: Guard = (draft) => {
    ownership.guard(draft);
    watch.check(draft);
  };
  const scrubbedAt = context.cleaner.askedAt;
  const operatorState = new OperatorState(context);
  const plan = operatorState.livePlan(job.plan);
  await restoreViewState(context, id, plan, signal);
  const follower = followerOf(context, view, operatorState, { guard, signal });
  const doing = `folding view ${id}`;
  const maintained: Maintained = { kind: "job", name: job.name, doing, nextChore: () => nextJobChore(context, job) };
  const maintenanceTurn = (stop: AbortSignal): Promise<void> =>
    watch.run(() => context.maintenance.maintain(maintained, guard, stop)).catch(rethrowAsTransient);
  view.onLive(follower.live);
  try {
    await taskGroup(signal, [
      (stop) =>
        supervise(context, `refreshing "${job.name}"`, stop, () => watch.run(() => follower.refreshOrWait(stop))),
      (stop) => supervise(context, doing, stop, () => maintenanceTurn(stop)),
    ]);
  } finally {
    await follower.live.close();
    view.onLive(undefined);
    // A failure here is only a warning. The results are published, and without its state the view just resumes slowly.
    const warn = (error: unknown): void =>
      context.logger.warn({ view: id }, `View ${id} was not saved. ${messageOf(error)}`);
    if (!watch.refusal) await saveViewState(context, id, plan, { guard, scrubbedAt }).catch(warn);
    operatorState.close();
  }
}

/** A refresh's cost is checked before it begins. */
function followerOf(
  context: ViewContext,
  { job, turns, listener }: FollowedView,
  operatorState: OperatorState,
  ownership: Ownership,
): JobFollower {
  const { budget, catalog } = context;
  return new JobFollower(context, job, operatorState, ownership, {
    listener,
    rowsMax: refreshRowsMax(budget),
    aroundQuick: (quick) =>
      turns.take(() => {
        checkForeseenCost(catalog.latest, job, budget);
        return quick();
      }, ownership.signal),
  });
}
