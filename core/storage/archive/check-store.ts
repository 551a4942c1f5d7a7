import { once } from "node:events";
import { isKind } from "../../base/errors.ts";
import type { Store } from "../../ports/store.ts";

/**
 * Finds a missing bucket or a wrong key at the start, and not when the first segment is due. A store that is only
 * down is no reason to stop, so nothing waits for it once `signal` aborts.
 */
export async function checkStore(store: Store, signal: AbortSignal): Promise<void> {
  const list = async (): Promise<void> => {
    for await (const _ of store.list("check/")) return;
  };
  if (signal.aborted) return;
  await Promise.race([list(), once(signal, "abort")]).catch((error: unknown) => {
    if (isKind(error, "invalid")) throw error;
  });
}
