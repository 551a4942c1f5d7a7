import { limits } from "../base/limits.ts";
import { allTime } from "../base/time/ranges.ts";
import type { SavedState, ViewRefusal } from "./entries.ts";
import { cutLayers, layersIn } from "./job/layers.ts";
import { deleteJob } from "./job/transitions.ts";
import { jobLease, leaseIn, revokeLease } from "./leases.ts";
import { listFile, retireFile } from "./objects.ts";
import { type Draft, type Snapshot, timeOf } from "./snapshot.ts";
/** The job that holds a view's results. No name of a user's job can begin with an underscore. */
export const viewJobName = (id: string): string => `_view-${id}`;

export function isViewJob(name: string): boolean {
  return name.startsWith(viewJobName(""));
}

/** Whether some process is refreshing a view. */
export function isOwned(snapshot: Snapshot, id: string): boolean {
  return (leaseIn(snapshot, jobLease({ name: viewJobName(id) }))?.expiresAt ?? 0) > timeOf(snapshot.stamp);
}

/** Lists a view if it is new, and starts it again if it was stopped. */
export function noteViewAsked(draft: Draft, id: string, request: unknown): void {
  const known = draft.get("view", id);
  draft.put("view", id, { id, request, saved: [], ...known, askedAt: timeOf(draft.stamp), refusal: undefined });
}

/** Deletes the views that have gone unasked for too long, or for longest if there are too many. */
export function evictViews(draft: Draft): void {
  const now = timeOf(draft.stamp);
  const views = draft.all("view").toSorted((a, b) => b.askedAt - a.askedAt);
  for (const [at, view] of views.entries()) {
    const isUnwanted = at >= limits.savedViewsMax || now - view.askedAt > limits.viewKeepMs;
    if (isUnwanted && !isOwned(draft, view.id)) deleteView(draft, view.id);
  }
}

export function stopView(draft: Draft, id: string, refusal: ViewRefusal): void {
  const view = draft.get("view", id);
  if (!view || view.refusal) return;
  deleteResults(draft, id);
  draft.put("view", id, { ...view, saved: [], refusal });
}

/** Replaces the operator state that a view has saved. */
export function saveView(draft: Draft, id: string, saved: readonly SavedState[]): void {
  const view = draft.get("view", id);
  if (!view) return;
  for (const { file } of view.saved) retireFile(draft, file);
  for (const { file } of saved) listFile(draft, file);
  draft.put("view", id, { ...view, saved });
}

export function deleteView(draft: Draft, id: string): void {
  deleteResults(draft, id);
  draft.delete("view", id);
  revokeLease(draft, jobLease({ name: viewJobName(id) }));
}

function deleteResults(draft: Draft, id: string): void {
  const name = viewJobName(id);
  saveView(draft, id, []);
  cutLayers(draft, name, layersIn(draft, name), [allTime]);
  deleteJob(draft, name);
}
