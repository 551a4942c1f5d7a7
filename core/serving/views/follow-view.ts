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

/** The least time from one refresh to the next. As for a job, it leaves most of the freshness for the work itself. */
const paceMs = limits.viewEveryMs * 0.4;

/** Refreshes a view for as long as this process owns it. Then it saves the view's state, and lets go of it. */
export async function followView(
  context: ViewContext,
  id: string,
  job: JobSpec,
  ownership: Ownership,
  watch: BudgetWatch,
): Promise<void> {
  const operatorState = viewOperatorState(context, id, (await context.catalog.snapshot()).get("view", id)?.saved);
  const { signal } = ownership;
  const guard: Guard = (draft) => {
    ownership.guard(draft);
    watch.check(draft);
  };
  const turn = viewTurn(context, job, operatorState, { guard, signal });
  try {
    await supervise(context, `refreshing "${job.name}"`, signal, () => watch.run(turn));
  } finally {
    // Its results are safe either way. Without its state it only takes longer to resume.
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
    // It is only a cache, so no view is stopped to make room for it.
    if (isStorageOver(draft, budget)) saveView(draft, id, []);
  });
}

/** A turn waits for new records, or refreshes the view with them. Its cost is checked before, and its size after. */
function viewTurn(
  context: ViewContext,
  job: JobSpec,
  operatorState: OperatorState,
  { guard, signal }: Ownership,
): () => Promise<void> {
  const { budget, catalog, clock } = context;
  const watched = entriesOf(job);
  const readers = streamsOf(job.plan).map(streamLease);
  const order = { scope: [allTime], rowsMax: refreshRowsMax(budget), guard, signal };
  let isNews = changedSince(watched, undefined);

  // New records are published before any bulk work begins.
  const refreshQuickly = async (): Promise<{ snapshot: Snapshot; quick: RefreshProgress }> => {
    const snapshot = await catalog.snapshot();
    checkForeseenCost(snapshot, job, budget);
    return { snapshot, quick: await refresh(context, job, operatorState, { ...order, quickOnly: true }) };
  };

  return async () => {
    const seen = await catalog.snapshot();
    if (!isNews(seen))
      return waitForChange(context, isNews, pollMs(context, seen, readers, limits.viewEveryMs), signal);
    const began = clock.now();
    const { snapshot, quick } = await context.liveTurns.take(refreshQuickly, signal);
    const isBehind = quick.left > 0 && (await refresh(context, job, operatorState, order)).left > 0;
    while (await maintainJob(context, job, guard, signal));
    if (isStorageOver(await catalog.snapshot(), budget)) await catalog.commit((draft) => freeStorage(draft, budget));
    if (isBehind) return;
    isNews = changedSince(watched, snapshot);
    const restMs = Math.min(began + paceMs - clock.now(), paceMs);
    if (restMs > 0) await clock.sleep(restMs, signal);
  };
}
