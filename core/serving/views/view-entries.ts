import { limits } from "../../base/limits.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { SavedRows, ViewEntry } from "../../catalog/entries.ts";
import { cutLayers } from "../../catalog/jobs/layers.ts";
import { jobLease } from "../../catalog/leases.ts";
import { listFile, retireFile } from "../../catalog/objects.ts";
import { type Draft, type Snapshot, timeOf } from "../../catalog/snapshot.ts";
import { makeCurrent } from "../../engine/refresh/versions.ts";
import { type Budget, OverBudgetError, type Resource } from "../budget/budget.ts";
import { viewJobName } from "./plan-view.ts";
import type { PlainRequest } from "./view-request.ts";

/** How long a view that was stopped for its budget stays refused. By then its records, or the other views, may differ. */
export const viewRefusedMs = 3_600_000;

/** The entry of a view that was stopped keeps why, so that neither a restart nor another process tries it again. */
interface RefusableView extends ViewEntry {
  readonly refusal?:
    | { readonly at: number; readonly budget: Budget; readonly resource: Resource; readonly problem: string }
    | undefined;
}

/** Why a view is stopped, if it is. */
export function refusalOf(snapshot: Snapshot, id: string): OverBudgetError | undefined {
  const view: RefusableView | undefined = snapshot.get("view", id);
  return view?.refusal && new OverBudgetError(view.refusal.budget, view.refusal.resource, view.refusal.problem);
}

/** Throws a view's refusal, unless it is an old one or was made under a smaller budget. */
export function checkMayStart(snapshot: Snapshot, id: string, budget: Budget, now: number): void {
  const view: RefusableView | undefined = snapshot.get("view", id);
  if (!view?.refusal) return;
  const { at, budget: before } = view.refusal;
  const hasGrown = (["memoryBytes", "diskBytes", "timeMs"] as const).some((part) => budget[part] > before[part]);
  if (!hasGrown && now - at < viewRefusedMs) throw refusalOf(snapshot, id);
}

/** Stops a view in every process, and deletes all that it has stored. */
export function refuseView(draft: Draft, id: string, { resource, problem }: OverBudgetError, budget: Budget): void {
  const view: RefusableView | undefined = draft.get("view", id);
  if (!view || view.refusal) return;
  deleteResults(draft, id);
  const refusal = { at: timeOf(draft.stamp), budget, resource, problem };
  const refused: RefusableView = { ...view, saved: [], refusal };
  draft.put("view", id, refused);
}

/** Whether some process is refreshing a view. */
export function isOwned(snapshot: Snapshot, id: string): boolean {
  return (snapshot.get("lease", jobLease({ name: viewJobName(id) }))?.expiresAt ?? 0) > timeOf(snapshot.stamp);
}

/** Lists a view, or notes that it is in use. Those unasked for longest make room. */
export function noteView(draft: Draft, id: string, request: unknown, job: JobSpec): void {
  const now = timeOf(draft.stamp);
  if (draft.get("job", job.name)?.version !== job.version) saveView(draft, id, []);
  const noted: RefusableView = { id, request, saved: [], ...draft.get("view", id), askedAt: now, refusal: undefined };
  draft.put("view", id, noted);
  makeCurrent(draft, job, true);
  const views = draft.all("view").toSorted((a, b) => b.askedAt - a.askedAt);
  for (const [at, view] of views.entries()) {
    const isUnwanted = at >= limits.savedViewsMax || now - view.askedAt > limits.viewKeepMs;
    if (isUnwanted && !isOwned(draft, view.id)) deleteView(draft, view.id);
  }
}

export function saveView(draft: Draft, id: string, saved: readonly SavedRows[]): void {
  const view = draft.get("view", id);
  if (!view) return;
  for (const { file } of view.saved) retireFile(draft, file);
  for (const { file } of saved) listFile(draft, file);
  draft.put("view", id, { ...view, saved });
}

export function deleteView(draft: Draft, id: string): void {
  deleteResults(draft, id);
  draft.delete("view", id);
  draft.delete("lease", jobLease({ name: viewJobName(id) }));
}

function deleteResults(draft: Draft, id: string): void {
  const name = viewJobName(id);
  saveView(draft, id, []);
  cutLayers(draft, name, draft.all("layer", name), [allTime]);
  draft.delete("job", name);
  draft.delete("plan", name);
}

const viewed = new WeakMap<object, ReadonlySet<string>>();

/** The streams of the views that some process is refreshing. A view is listed before its lease is taken. */
export function viewedStreams(snapshot: Snapshot): ReadonlySet<string> {
  const leases = snapshot.all("lease");
  const isLive = ({ id }: ViewEntry): boolean =>
    snapshot.get("lease", jobLease({ name: viewJobName(id) })) !== undefined;
  const streams =
    viewed.get(leases) ??
    new Set(snapshot.all("view").flatMap((view) => (isLive(view) ? (view.request as PlainRequest).stream : [])));
  viewed.set(leases, streams);
  return streams;
}
