import type { Erasure } from "../../catalog/stream/erasures.ts";
import type { EraseContext } from "./context.ts";

/** What an erasure did to the results of the stream's jobs. It is part of the command's report. */
export type ResultsErased = Record<never, never>;

/** Computes results again without an erasure's records. After a kill it is called again. */
export async function eraseFromResults(_erasing: EraseContext, _erasure: Erasure): Promise<ResultsErased> {
  return {};
}
