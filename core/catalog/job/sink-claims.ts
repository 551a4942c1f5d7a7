import type { SinkClaim } from "../entries.ts";
import type { Draft, Snapshot } from "../snapshot.ts";

// Several jobs can declare one sink, of which only one feeds it. Each of them has a claim, and a sink with none is its
// own job's.

export function claimOf(snapshot: Snapshot, job: string, sink: string): SinkClaim {
  return snapshot.get("sinkClaim", sink, job) ?? { origin: job, holder: job };
}

/** Whether another job feeds a sink that this one declares. An effect goes on until it has made its last calls. */
export function isStandingBy(snapshot: Snapshot, job: string, sink: string): boolean {
  return claimOf(snapshot, job, sink).holder !== job && !snapshot.get("sink", sink, job);
}

/** Has a job leave a sink to whichever job feeds it for the one that it replaces. */
export function standBy(draft: Draft, job: string, sink: string, replaced: string): void {
  const { origin, holder } = claimOf(draft, replaced, sink);
  draft.put("sinkClaim", sink, { origin, holder }, job);
}

export function dropClaim(draft: Draft, job: string, sink: string): void {
  draft.delete("sinkClaim", sink, job);
}

/** Makes a job the holder of another's sink, for every job that has a claim on it. */
export function passClaim(draft: Draft, sink: string, from: string, to: string): void {
  const { origin } = claimOf(draft, from, sink);
  for (const job of draft.ids("job")) {
    const claim = draft.get("sinkClaim", sink, job);
    if (job === from || job === to) draft.put("sinkClaim", sink, { origin, holder: to, movedAt: draft.stamp }, job);
    else if (claim?.origin === origin) draft.put("sinkClaim", sink, { ...claim, holder: to }, job);
  }
}
