import { ContinuumError } from "../../base/errors.ts";
import { withRetries } from "../../base/supervise.ts";
import type { Offsets } from "../../catalog/offsets.ts";
import { lastScrub } from "../../catalog/scrubs.ts";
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
  // A run tries again for as long as a sink is down, and a scrub each time would keep every process restarting.
  if (lastScrub(erasing.context.catalog.latest).stamp > begun.stamp) checkNothingPending(stream, results);
  const scrubbed = await scrub(erasing, await advance(erasing, begun, "scrub"));
  checkNothingPending(stream, { ...results, ...scrubbed });
  return { ...results, ...scrubbed, erasure: await advance(erasing, begun, "done") };
}

function checkNothingPending(
  { name }: StreamSpec,
  { pendingJobs, pendingProcesses = [] }: ResultsErased & Partial<Scrubbed>,
): void {
  const pending = [
    ...pendingJobs.map(({ job, sink, problem }) =>
      sink === null
        ? `Job "${job}" has not been computed again. ${problem}`
        : `Sink "${sink}" of job "${job}" has not taken its deletes. ${problem}`,
    ),
    ...pendingProcesses.map(({ pid, machine }) => `Process ${pid} on ${machine} has not emptied its cache.`),
  ];
  if (pending.length === 0) return;
  throw new ContinuumError("unavailable", {
    problem: [`The records are gone from "${name}", but their erasure is not finished.`, ...pending].join(" "),
    remedy: "Once that is mended, give the same command again, or let a run finish it.",
  });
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
