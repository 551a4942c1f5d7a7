import type { Logger } from "../../base/logger.ts";
import { formatRange } from "../../base/time/instant.ts";
import { offsetsOf, parsePartitionKey } from "../../catalog/offsets.ts";
import type { Hole } from "../../catalog/stream/entries.ts";
import { cutHoles } from "../../catalog/stream/holes.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";

/** Logs each span that is lost or skipped in `after` and was not in `before`, so that each is reported once. */
export function reportLosses(
  logger: Logger,
  stream: StreamSpec,
  before: readonly Hole[],
  after: readonly Hole[],
): void {
  for (const kind of ["lost", "skipped"] as const) {
    const ofKind = (holes: readonly Hole[]): Hole[] => holes.filter((hole) => hole.kind === kind);
    for (const { lane, from, to, times } of cutHoles(ofKind(after), offsetsOf(ofKind(before)))) {
      const { partition } = parsePartitionKey(lane);
      const what =
        kind === "lost"
          ? "were lost: the log dropped them before they were archived"
          : "were skipped, as skipOlderThan asks";
      logger[kind === "lost" ? "error" : "warn"](
        { stream: stream.name, kind, partition, fromOffset: String(from), toOffset: String(to), ...formatRange(times) },
        `Offsets ${from} to ${to} of "${stream.name}", partition ${partition}, ${what}. Results over their times are a gap.`,
      );
    }
  }
}
