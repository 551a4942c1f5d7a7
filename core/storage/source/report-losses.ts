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
    for (const hole of cutHoles(ofKind(after), offsetsOf(ofKind(before)))) {
      const { lane, from, to, times } = hole;
      const { partition } = parsePartitionKey(lane);
      logger[kind === "lost" ? "error" : "warn"](
        { stream: stream.name, kind, partition, fromOffset: String(from), toOffset: String(to), ...formatRange(times) },
        `Offsets ${from} to ${to} of "${stream.name}", partition ${partition}, ${fateOf(stream, hole)}`,
      );
    }
  }
}

function fateOf({ name, keepMs }: StreamSpec, { kind, isFromRestore }: Hole): string {
  const effect = "Results over their times are a gap.";
  if (kind === "skipped") return `were skipped, as skipOlderThan asks. ${effect}`;
  if (!isFromRestore) return `were lost: the log dropped them before they were archived. ${effect}`;
  const lost = `were lost: the restore found them in no segment, and the log has dropped them. ${effect}`;
  if (keepMs === undefined) return lost;
  return `${lost} They may only have expired under archive.keep. If so, run "continuum catalog ${name} --accept".`;
}
