import type { SavedRows, ViewEntry } from "../catalog/entries.ts";
import { jobLease } from "../catalog/leases.ts";
import { listFile, retireFile } from "../catalog/objects.ts";
import { type Draft, type Snapshot, timeOf } from "../catalog/snapshot.ts";
import { makeCurrent } from "../engine/refresh/versions.ts";
import { cutLayers } from "../engine/results/layers.ts";
import { limits } from "../limits.ts";
import type { JobSpec } from "../plan/job.ts";
import { allTime } from "../time/ranges.ts";
import { viewJobName } from "./plan-view.ts";
import type { PlainRequest } from "./view-request.ts";

/** Lists a view, or notes that it is in use. Those unasked for longest make room. */
export function noteView(draft: Draft, id: string, request: unknown, job: JobSpec): void {
  const now = timeOf(draft.stamp);
  if (draft.get("job", job.name)?.version !== job.version) saveView(draft, id, []);
  draft.put("view", id, { id, request, saved: [], ...draft.get("view", id), askedAt: now });
  makeCurrent(draft, job, true);
  const views = draft.all("view").toSorted((a, b) => b.askedAt - a.askedAt);
  for (const [at, view] of views.entries()) {
    const isOwned = (draft.get("lease", jobLease({ name: viewJobName(view.id) }))?.expiresAt ?? 0) > now;
    if (!isOwned && (at >= limits.savedViewsMax || now - view.askedAt > limits.viewKeepMs)) deleteView(draft, view.id);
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
  const name = viewJobName(id);
  saveView(draft, id, []);
  cutLayers(draft, name, draft.all("layer", name), [allTime]);
  draft.delete("view", id);
  draft.delete("job", name);
  draft.delete("plan", name);
  draft.delete("lease", jobLease({ name }));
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
