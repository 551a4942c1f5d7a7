import { withRetries } from "../../base/supervise.ts";
import { advanceErasure, type Erasure, type ErasureStage } from "../../catalog/stream/erasures.ts";
import type { EraseContext } from "./context.ts";
import { eraseFromResults, type ResultsErased } from "./erase-from-results.ts";
import { type Scrubbed, scrub } from "./scrub.ts";

export interface Finished extends ResultsErased, Scrubbed {
  readonly erasure: Erasure;
}

/**
 * Takes an erasure whose values are remembered to its end. Each stage can be done twice, so after a kill the two last are
 * both done again, and the report is whole.
 */
export async function finishErasure(erasing: EraseContext, begun: Erasure): Promise<Finished> {
  const { context, signal } = erasing;
  const advance = (stage: ErasureStage): Promise<Erasure> =>
    withRetries(context, `erasing from "${begun.stream}"`, signal, async () => {
      const { result } = await context.catalog.commit((draft) => advanceErasure(draft, begun, stage));
      return result;
    });
  const results = await eraseFromResults(erasing, await advance("results"));
  const scrubbed = await scrub(erasing, await advance("scrub"));
  return { ...results, ...scrubbed, erasure: await advance("done") };
}
