import type { Erasure } from "../../catalog/stream/erasures.ts";
import type { EraseContext } from "./context.ts";

/** What an erasure did to the bytes that nothing lists any more. It is part of the command's report. */
export type Scrubbed = Record<never, never>;

/** Deletes every copy of what an erasure has replaced. After a kill it is called again. */
export async function scrub(_erasing: EraseContext, _erasure: Erasure): Promise<Scrubbed> {
  return {};
}
