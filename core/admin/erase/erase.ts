import { withRetries } from "../../base/supervise.ts";
import type { Offsets } from "../../catalog/offsets.ts";
import { advanceErasure, type Erasure, type ErasureStage } from "../../catalog/stream/erasures.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { EraseContext } from "./context.ts";
import { eraseFromResults, type ResultsErased } from "./erase-from-results.ts";
import { eraseRecords } from "./erase-records.ts";
import { type Scrubbed, scrub } from "./scrub.ts";

export interface Finished extends ResultsErased, Scrubbed {
  readonly erasure: Erasure;
}

/**
 * Takes an erasure whose values are remembered to its end. Each stage can be done twice, so after a kill the two last are
 * both done again, and the report is whole. `clean` are archived offsets that are known to have none of the values.
 */
export async function finishErasure(
  erasing: EraseContext,
  stream: StreamSpec,
  begun: Erasure,
  clean?: Offsets,
): Promise<Finished> {
  const results = await eraseFromResults(erasing, await removeRecords(erasing, stream, begun, clean));
  const scrubbed = await scrub(erasing, await advance(erasing, begun, "scrub"));
  return { ...results, ...scrubbed, erasure: await advance(erasing, begun, "done") };
}

/** The first stage, unless it has been done. */
export async function removeRecords(
  erasing: EraseContext,
  stream: StreamSpec,
  begun: Erasure,
  clean?: Offsets,
): Promise<Erasure> {
  if (begun.stage === "records") await eraseRecords(erasing, stream, begun, clean);
  return advance(erasing, begun, "results");
}

function advance({ context, signal }: EraseContext, erasure: Erasure, stage: ErasureStage): Promise<Erasure> {
  return withRetries(context, `erasing from "${erasure.stream}"`, signal, async () => {
    const { result } = await context.catalog.commit((draft) => advanceErasure(draft, erasure, stage));
    return result;
  });
}
