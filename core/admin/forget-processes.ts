import { releaseHold } from "../catalog/holds.ts";
import { dropHeartbeat, revokeLease } from "../catalog/leases.ts";
import { forgetUpload } from "../catalog/objects.ts";
import type { Draft } from "../catalog/snapshot.ts";

/** For a copy of a catalog: drops the entries that stand for the processes which were using the original. */
export function forgetProcesses(draft: Draft): void {
  for (const name of draft.ids("lease")) revokeLease(draft, name);
  for (const owner of draft.ids("heartbeat")) dropHeartbeat(draft, owner);
  for (const key of draft.ids("upload")) forgetUpload(draft, key);
  for (const id of draft.ids("hold")) releaseHold(draft, id);
}
