import type { Budget } from "../../base/budget.ts";
import type { JobSpec } from "../../builder/job.ts";
import { type Draft, type Snapshot, timeOf } from "../../catalog/snapshot.ts";
import { evictViews, noteViewAsked, saveView, stopView } from "../../catalog/views.ts";
import { makeCurrent } from "../../engine/versions.ts";
import { OverBudgetError } from "../budget/budget.ts";

/** How long a view that was stopped for its budget stays refused. By then its records, or the other views, may differ. */
export const viewRefusedMs = 3_600_000;

/** Why a view is stopped, if it is. */
export function refusalOf(snapshot: Snapshot, id: string): OverBudgetError | undefined {
  const view = snapshot.get("view", id);
  return view?.refusal && new OverBudgetError(view.refusal.budget, view.refusal.resource, view.refusal.problem);
}

/** Throws a view's refusal, unless it is an old one or was made under a smaller budget. */
export function checkMayStart(snapshot: Snapshot, id: string, budget: Budget, now: number): void {
  const view = snapshot.get("view", id);
  if (!view?.refusal) return;
  const { at, budget: before } = view.refusal;
  const hasGrown = (["memoryBytes", "diskBytes", "timeMs"] as const).some((part) => budget[part] > before[part]);
  if (!hasGrown && now - at < viewRefusedMs) throw refusalOf(snapshot, id);
}

/** Stops a view in every process, and deletes all that it has stored. */
export function refuseView(draft: Draft, id: string, { resource, problem }: OverBudgetError, budget: Budget): void {
  stopView(draft, id, { at: timeOf(draft.stamp), budget, resource, problem });
}

/** Adds a view to the catalog, or notes that it is still in use. Then it evicts the views that are long unused. */
export function noteView(draft: Draft, id: string, request: unknown, job: JobSpec): void {
  // Operator state that another version saved is of no use to this one.
  if (draft.get("job", job.name)?.version !== job.version) saveView(draft, id, []);
  noteViewAsked(draft, id, request);
  makeCurrent(draft, job, true);
  evictViews(draft);
}
