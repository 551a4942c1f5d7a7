import type { Hold } from "./entries.ts";
import type { Draft } from "./snapshot.ts";
import { timeOf } from "./snapshot.ts";

/** Keeps the sweeper from some objects until the hold expires. Placing it again renews it. */
export function placeHold(draft: Draft, hold: Omit<Hold, "expiresAt">, forMs: number): void {
  draft.put("hold", hold.id, { ...hold, expiresAt: timeOf(draft.stamp) + forMs });
}

export function releaseHold(draft: Draft, id: string): void {
  draft.delete("hold", id);
}
