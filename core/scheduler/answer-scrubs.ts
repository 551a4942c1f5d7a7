import { supervise } from "../base/supervise.ts";
import { liveLease, revokeLease } from "../catalog/leases.ts";
import { cacheLease, cacheLeasesIn, lastScrub, scrubKey } from "../catalog/scrubs.ts";
import { type Snapshot, timeOf } from "../catalog/snapshot.ts";
import { waitForChange } from "../catalog/watch.ts";
import type { CacheCleaner } from "../storage/cache/cache-cleaner.ts";
import type { LeaseContext, LeaseHolder } from "./lease-holder.ts";

export interface ScrubbedContext extends LeaseContext {
  readonly cleaner: CacheCleaner;
}

/** Until stopped, holds a lease that says when this process last emptied its cache. An erasure waits for the next one. */
export function answerScrubs(context: ScrubbedContext, leases: LeaseHolder, signal: AbortSignal): Promise<void> {
  const { activity, cleaner, host } = context;
  const id = host.newId();
  const doing = "taking the lease of its cache";
  return supervise(context, doing, signal, async () => {
    const { cleanedAt } = cleaner;
    await leases.own(cacheLease(id, cleaner.folder, cleanedAt), signal, async (owned) => {
      await dropDeadLeases(context);
      activity.noteSuccess(doing);
      await cleaner.settled();
      while (cleaner.cleanedAt === cleanedAt && !owned.signal.aborted) {
        const { askedAt } = cleaner;
        const isIn = (snapshot: Snapshot): boolean => lastScrub(snapshot).stamp !== askedAt;
        await waitForChange(context, { keys: [scrubKey], isIn }, Infinity, owned.signal);
        await cleaner.settled();
      }
    });
  });
}

/** No process takes such a lease over, since its name is its owner's alone. */
async function dropDeadLeases({ catalog, host }: LeaseContext): Promise<void> {
  const deadIn = (snapshot: Snapshot): string[] =>
    cacheLeasesIn(snapshot).flatMap(({ name }) =>
      liveLease(snapshot, name, host, timeOf(snapshot.stamp)) ? [] : name,
    );
  if (deadIn(catalog.latest).length === 0) return;
  await catalog.commit((draft) => {
    for (const name of deadIn(draft)) revokeLease(draft, name);
  });
}
