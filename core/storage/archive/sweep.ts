import type { Clock } from "../../base/clock.ts";
import { limits } from "../../base/limits.ts";
import { overlaps } from "../../base/time/ranges.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import type { Garbage } from "../../catalog/entries.ts";
import { releaseHold } from "../../catalog/holds.ts";
import { isKeptForIceberg } from "../../catalog/iceberg-tables.ts";
import { cancelUpload, forgetGarbage } from "../../catalog/objects.ts";
import { type Snapshot, timeOf } from "../../catalog/snapshot.ts";
import type { Store } from "../../ports/store.ts";

/** What the sweeper uses. */
export interface SweepContext {
  readonly catalog: Catalog;
  readonly clock: Clock;
  readonly store: Store;
}

interface SweepPlan {
  /** The keys of uploads whose task seems to have died. */
  readonly cancelled: readonly string[];
  /** Garbage that is past its grace period, and that no hold or Iceberg snapshot keeps. */
  readonly deletable: readonly Garbage[];
  /** The ids of holds that have expired. */
  readonly lapsed: readonly string[];
}

function planSweep(snapshot: Snapshot, now: number): SweepPlan {
  const holds = snapshot.all("hold").filter((hold) => hold.expiresAt > now);
  const isAbandoned = (stamp: number, task: string): boolean =>
    now - timeOf(stamp) > limits.uploadMs && !holds.some(({ id }) => id === task);
  return {
    cancelled: snapshot.all("upload").flatMap(({ key, stamp, task }) => (isAbandoned(stamp, task) ? [key] : [])),
    deletable: snapshot
      .all("garbage")
      .filter((garbage) => now - timeOf(garbage.to) > limits.graceMs && !overlaps(holds, [garbage]))
      .filter((garbage) => !isKeptForIceberg(snapshot, garbage)),
    lapsed: snapshot.all("hold").flatMap((hold) => (holds.includes(hold) ? [] : [hold.id])),
  };
}

/** Deletes objects that nothing lists or can still be reading. Any process may do it, at any time. */
export async function sweep({ catalog, store, clock }: SweepContext): Promise<void> {
  const seen = await catalog.snapshot();
  const due = planSweep(seen, clock.now());
  if (due.cancelled.length > 0 || due.deletable.length > 0 || due.lapsed.length > 0) {
    // Cancel first. The other order could delete an object that its writer then commits.
    const { result: keys } = await catalog.commit((draft) => {
      const { cancelled, deletable, lapsed } = planSweep(draft, timeOf(draft.stamp));
      for (const id of lapsed) releaseHold(draft, id);
      for (const key of cancelled) cancelUpload(draft, key);
      return [...cancelled, ...deletable.map(({ key }) => key)];
    });
    await store.delete(keys);
    await catalog.commit((draft) => forgetGarbage(draft, keys));
  }
  const stampOfLeaseAgo = (clock.now() - limits.leaseMs) * 1000;
  await catalog.database.forgetDeletions(Math.min(seen.stamp, stampOfLeaseAgo));
}
