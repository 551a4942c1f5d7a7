import type { Clock } from "../base/clock.ts";
import type { Catalog } from "./catalog.ts";
import type { Snapshot } from "./snapshot.ts";

/** What waiting for a commit takes. */
export interface WatchContext {
  readonly catalog: Catalog;
  readonly clock: Clock;
}

/** The entries that some work depends on. An entry that no commit has written is the same object in every snapshot. */
export type Watched = (snapshot: Snapshot) => readonly unknown[];

/** A test of whether a snapshot differs from `seen` in any watched entry. With nothing seen yet, every one does. */
export function changedSince(watched: Watched, seen: Snapshot | undefined): (snapshot: Snapshot) => boolean {
  const before = seen && watched(seen);
  return (snapshot) => !before || watched(snapshot).some((entry, at) => entry !== before[at]);
}

/** Waits, for at most `ms`, until this process sees a snapshot that `isNews`. */
export function waitForChange(
  { catalog, clock }: WatchContext,
  isNews: (snapshot: Snapshot) => boolean,
  ms: number,
  signal: AbortSignal | undefined,
): Promise<void> {
  return catalog.changed(isNews, (woken) => clock.sleep(ms, woken), signal);
}
