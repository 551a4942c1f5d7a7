import type { Logger } from "../base/logger.ts";
import { claimOf, isStandingBy } from "../catalog/job/sink-claims.ts";
import type { Snapshot } from "../catalog/snapshot.ts";

/** Makes the test of whether another job feeds a sink. It logs that each time that it comes to be so. */
export function standbyNotice(logger: Logger, job: string, sink: string): (snapshot: Snapshot) => boolean {
  let told: string | undefined;
  return (snapshot) => {
    const { holder, movedAt } = claimOf(snapshot, job, sink);
    const now = isStandingBy(snapshot, job, sink) ? holder : undefined;
    if (now !== undefined && now !== told) {
      const details = { job, sink, holder };
      const command = `"continuum takeover ${job} --from ${holder}"`;
      if (movedAt === undefined) logger.info(details, `Sink "${sink}" of job "${job}" stands by until ${command}.`);
      else
        logger.warn(
          details,
          `Job "${holder}" has taken over sink "${sink}", so job "${job}" no longer feeds it. Remove it from "${job}", or go back with ${command}.`,
        );
    }
    told = now;
    return now !== undefined;
  };
}
