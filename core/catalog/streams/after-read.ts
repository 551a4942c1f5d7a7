import { conflict } from "../../base/errors.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { StreamEntry } from "../entries.ts";
import { includesOffsets, type Offsets, offsetsOf, type Span } from "../offsets.ts";
import type { MeasuredSpan } from "./confirmed-time.ts";
import { changeHoles, cutHoles, normaliseHoles } from "./holes.ts";

/** The stream once these spans are read. Offsets are read once, whoever races to commit them. */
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
  const newestBefore = (hole: Span): number[] =>
    spans.filter(({ lane, to }) => lane === hole.lane && to <= hole.from).map(({ newest }) => newest);
  const narrowed = cutHoles(entry.holes, offsets).map((hole) => {
    const from = Math.max(hole.times.from, Math.max(...newestBefore(hole)) - stream.latenessMs);
    return hole.readAt === undefined
      ? { ...hole, times: { ...hole.times, from: Math.min(from, hole.times.to - 1) } }
      : hole;
  });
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
