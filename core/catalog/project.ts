import { ContinuumError } from "../base/errors.ts";
import type { Draft, Snapshot } from "./snapshot.ts";

/** The version of the catalog's entries, and of the files that they list. A newer one is refused. */
export const formatVersion = 2;

/** Refuses a commit to a project that has been moved, unless it is the commit that sets or clears that mark. */
export function checkNotMoved(before: Snapshot, after: Snapshot): void {
  const was = before.get("project", "project")?.movedTo;
  const is = after.get("project", "project")?.movedTo;
  if (was === undefined || is === undefined) return;
  throw new ContinuumError("invalid", {
    problem: `This project has been moved to ${is}.`,
    remedy: 'Use the new config. If the move was cut short, run it again; to stay here, run "continuum move --undo".',
  });
}

export function checkFormat(format: number, what: string, newest = formatVersion): void {
  if (format <= newest) return;
  throw new ContinuumError("invalid", {
    problem: `${what} has format version ${format}, and this release reads up to ${newest}.`,
    remedy: "Upgrade continuum-pipeline. Nothing was changed.",
  });
}

/**
 * A catalog's first commit gives its project an id, which sinks and workers' queues are named by. Format 2 reads every
 * entry of format 1 as it is, so an upgrade is only this mark, which keeps the older release from reading what follows.
 */
export function noteProject(draft: Draft, newId: () => string): void {
  const project = draft.get("project", "project") ?? { format: formatVersion, id: newId() };
  draft.put("project", "project", { ...project, format: formatVersion });
}

/** From this commit on, the catalog refuses every write but `unmarkMoved`. */
export function markMoved(draft: Draft, target: string): void {
  const project = draft.get("project", "project");
  if (project) draft.put("project", "project", { ...project, movedTo: target });
}

export function unmarkMoved(draft: Draft): void {
  const project = draft.get("project", "project");
  if (project) draft.put("project", "project", { ...project, movedTo: undefined });
}
