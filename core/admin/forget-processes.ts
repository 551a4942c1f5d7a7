import { releaseHold } from "../catalog/holds.ts";
import { revokeLease } from "../catalog/leases.ts";
import { forgetUpload } from "../catalog/objects.ts";
import type { Draft } from "../catalog/snapshot.ts";

/** For a copy of a catalog: drops the entries that stand for the processes which were using the original. */
export function forgetProcesses(draft: Draft): void {
  for (const name of draft.ids("lease")) revokeLease(draft, name);
  for (const key of draft.ids("upload")) forgetUpload(draft, key);
  for (const id of draft.ids("hold")) releaseHold(draft, id);
}
