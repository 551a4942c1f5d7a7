import { messageOf } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { supervise } from "../../base/supervise.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { type Guard, streamLease } from "../../catalog/leases.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { saveView } from "../../catalog/views.ts";
import { changedSince, waitForChange } from "../../catalog/watch.ts";
import { type RefreshProgress, refresh } from "../../engine/refresh/refresh.ts";
import { streamsOf } from "../../operators/common/analysis/tree.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import type { Ownership } from "../../scheduler/lease-holder.ts";
import { maintainJob } from "../../scheduler/maintain-job.ts";
import { entriesOf, pollMs } from "../../scheduler/polling.ts";
import type { WriteTask } from "../../storage/tasks/task.ts";
import type { BudgetWatch } from "./budget-watch.ts";
import { checkForeseenCost, refreshRowsMax } from "./view-cost.ts";
import { viewOperatorState } from "./view-spill.ts";
import { freeStorage, isStorageOver } from "./view-storage.ts";
import type { ViewContext } from "./views.ts";

/** As for a job, only this share of the freshness goes on waiting, which leaves most of it for the work itself. */
const waitingShare = 0.4;
/** The least time from the start of one refresh to the start of the next. */
const paceMs = limits.viewEveryMs * waitingShare;

/** Refreshes a view for as long as this process owns it. Then it saves the view's operator state, and frees it. */
export async function followView(
  context: ViewContext,
  id: string,
  job: JobSpec,
  ownership: Ownership,
  watch: BudgetWatch,
): Promise<void> {
  const snapshot = await context.catalog.snapshot();
  const operatorState = viewOperatorState(context, id, snapshot.get("view", id)?.saved);
  const { signal } = ownership;
  const guard: Guard = (draft) => {
    ownership.guard(draft);
    watch.check(draft);
  };
  const refreshOrWait = refreshLoopBody(context, job, operatorState, { guard, signal });
  try {
    await supervise(context, `refreshing "${job.name}"`, signal, () => watch.run(refreshOrWait));
  } finally {
    // A failure here is only a warning. The results are published, and without its state the view just resumes slowly.
    const warn = (error: unknown): void =>
      context.logger.warn({ view: id }, `View ${id} was not saved. ${messageOf(error)}`);
    if (!watch.refusal)
      await context.tasks.run(undefined, (task) => saveState(task, context, id, operatorState, guard)).catch(warn);
    await context.tasks.run(undefined, ({ sql }) => operatorState.drop(sql)).catch(warn);
  }
}

async function saveState(
  task: WriteTask,
  { budget, catalog }: Pick<ViewContext, "budget" | "catalog">,
  id: string,
  operatorState: OperatorState,
  guard: Guard,
): Promise<void> {
  const rows = await operatorState.save(task);
  if (rows.length === 0) return;
  await catalog.commit((draft) => {
    guard(draft);
    saveView(draft, id, rows);
    // Saved state is only a cache, so no view is stopped to make room for it.
    if (isStorageOver(draft, budget)) saveView(draft, id, []);
  });
}

/** Each call waits for new records, or refreshes the view with them. Its cost is checked before, and its size after. */
function refreshLoopBody(
  context: ViewContext,
  job: JobSpec,
  operatorState: OperatorState,
  { guard, signal }: Ownership,
): () => Promise<void> {
  const { budget, catalog, clock } = context;
  const watched = entriesOf(job);
  const readers = streamsOf(job.plan).map(streamLease);
  const request = { scope: [allTime], rowsMax: refreshRowsMax(budget), guard, signal };
  let hasChanged = changedSince(watched, undefined);

  // New records are published before any bulk work begins.
  const refreshQuickly = async (): Promise<{ snapshot: Snapshot; quick: RefreshProgress }> => {
    const snapshot = await catalog.snapshot();
    checkForeseenCost(snapshot, job, budget);
    return { snapshot, quick: await refresh(context, job, operatorState, { ...request, quickOnly: true }) };
  };

  return async () => {
    const seen = await catalog.snapshot();
    if (!hasChanged(seen))
      return waitForChange(context, hasChanged, pollMs(context, seen, readers, limits.viewEveryMs), signal);
    const began = clock.now();
    const { snapshot, quick } = await context.liveTurns.take(refreshQuickly, signal);
    const isBehind = quick.left > 0 && (await refresh(context, job, operatorState, request)).left > 0;
    while (await maintainJob(context, job, guard, signal)) {
      // Each call compacts some result files, and says whether any were due.
    }
    if (isStorageOver(await catalog.snapshot(), budget)) await catalog.commit((draft) => freeStorage(draft, budget));
    if (isBehind) return;
    hasChanged = changedSince(watched, snapshot);
    const restMs = Math.min(began + paceMs - clock.now(), paceMs);
    if (restMs > 0) await clock.sleep(restMs, signal);
  };
}
