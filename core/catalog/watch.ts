import { Alarm } from "../base/alarm.ts";
import type { Clock } from "../base/clock.ts";
import { limits } from "../base/limits.ts";
import type { Catalog } from "./catalog.ts";
import type { Snapshot } from "./snapshot.ts";
import type { EntryKey } from "./watchers.ts";

/** What waiting for a commit takes. */
export interface WatchContext {
  readonly catalog: Catalog;
  readonly clock: Clock;
}

/** Something to wait for. Only a change to one of the `keys` can bring it about. */
export interface AwaitedChange {
  readonly keys: readonly EntryKey[];
  isIn(snapshot: Snapshot): boolean;
}

/**
 * A snapshot that differs from `seen` in one of some entries. With nothing seen yet, every one does. An entry that no
 * commit has changed is the same object in every snapshot.
 */
export function changedSince(keys: readonly EntryKey[], seen: Snapshot | undefined): AwaitedChange {
  const before = seen && keys.map((key) => seen.get(...key));
  return { keys, isIn: (snapshot) => !before || keys.some((key, at) => snapshot.get(...key) !== before[at]) };
}

/** Waits until this process sees a snapshot with what is awaited, for at most `ms`, or until `alarm` rings. */
export async function waitForChange(
  { catalog, clock }: WatchContext,
  { keys, isIn }: AwaitedChange,
  ms: number,
  signal: AbortSignal | undefined,
  alarm = new Alarm(),
): Promise<void> {
  if (isIn(catalog.latest)) return;
  const unwatch = catalog.watch(keys, (snapshot) => isIn(snapshot) && alarm.ring());
  await alarm.wait(clock, ms, signal);
  unwatch();
}

/**
 * How long to wait for another process's commit before looking for it. If the database announces commits, a look is
 * only a safeguard.
 */
export function pollingMs(catalog: Catalog, unannouncedMs: number): number {
  return catalog.listen() ? limits.idlePollMs : Math.min(unannouncedMs, limits.idlePollMs);
}
