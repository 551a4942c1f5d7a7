import { conflict } from "../../base/errors.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { StreamEntry } from "../entries.ts";
import { includesOffsets, type Offsets, offsetsOf } from "../offsets.ts";
import type { MeasuredSpan } from "./confirmed-time.ts";
import type { Hole } from "./entries.ts";
import { changeHoles, cutHoles, normaliseHoles } from "./holes.ts";

/** The stream once these spans are read. If two processes read the same offsets, the second to commit is refused. */
export function afterRead(
  stream: StreamSpec,
  entry: StreamEntry,
  spans: readonly MeasuredSpan[],
  skipped: Offsets,
): StreamEntry {
  const offsets = offsetsOf(spans);
  // Retention may have passed them during the read, but we have them, so they are not lost.
  const open = entry.holes.filter((hole) => hole.readAt === undefined);
  if (!includesOffsets(offsetsOf(open), offsets))
    throw conflict(`Another process has read these offsets of "${stream.name}".`);
  const narrowed = cutHoles(entry.holes, offsets).map((hole) => narrowTimes(hole, spans, stream.latenessMs));
  const partitions = { ...entry.partitions };
  for (const { lane, newest } of spans) {
    const partition = partitions[lane];
    if (partition) partitions[lane] = { ...partition, newest: Math.max(partition.newest, newest) };
  }
  const holes = changeHoles(narrowed, skipped, (hole) =>
    hole.kind === "unread" && !hole.wanted ? { ...hole, kind: "skipped" } : hole,
  );
  return {
    ...entry,
    partitions,
    holes: normaliseHoles(holes),
    newest: Math.max(entry.newest, ...spans.map(({ newest }) => newest)),
  };
}

/** A hole's on-time records are at most `latenessMs` older than the records just read before it in its partition. */
function narrowTimes(hole: Hole, read: readonly MeasuredSpan[], latenessMs: number): Hole {
  // The times of offsets that were once read are known, not assumed.
  if (hole.readAt !== undefined) return hole;
  const before = read.filter((span) => span.lane === hole.lane && span.to <= hole.from);
  const newestBefore = Math.max(...before.map(({ newest }) => newest));
  const from = Math.max(hole.times.from, newestBefore - latenessMs);
  return { ...hole, times: { ...hole.times, from: Math.min(from, hole.times.to - 1) } };
}
