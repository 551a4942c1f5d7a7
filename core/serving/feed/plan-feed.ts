import { contains } from "../../base/time/ranges.ts";
import type { Batch, Hole, StreamEntry } from "../../catalog/entries.ts";
import { byPartition, type PartitionKey, parsePartitionKey, type Span, unionOffsets } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { batchesIn, streamIn } from "../../catalog/stream/read.ts";
import { lowestOffsets, readMarksOf } from "../../catalog/stream/read-marks.ts";
import type { FeedHole } from "../reports/reports.ts";

/** Where a reader is in one stream: the next offset that it needs from each partition. */
export type NextOffsets = Readonly<Record<PartitionKey, number>>;

/**
 * The offsets that the feed can give in order: each partition up to its first unread offset. These spans must never
 * shrink, so a skipped span that a re-run has asked for (`wanted`) doesn't count as unread.
 */
export function readySpans({ partitions, holes }: StreamEntry): Span[] {
  return byPartition(partitions).map(([key, { start, end }]) => {
    const unread = holes.filter((hole) => hole.lane === key && hole.kind === "unread" && !hole.wanted);
    return { lane: key, from: start, to: Math.min(end, ...unread.map(({ from }) => from)) };
  });
}

/** The ready offsets that a reader has not had yet. */
export function pendingSpans(entry: StreamEntry, next: NextOffsets): Span[] {
  return readySpans(entry)
    .map((span) => ({ ...span, from: Math.max(span.from, next[span.lane] ?? 0) }))
    .filter(({ from, to }) => from < to);
}

/** Where to start so as to miss no record that was read at or after a stamp. */
export function offsetsAtStamp(snapshot: Snapshot, stream: string, stamp: number): NextOffsets {
  const marks = batchesIn(snapshot, stream).flatMap(readMarksOf);
  const ends = Object.fromEntries(readySpans(streamIn(snapshot, stream)).map(({ lane, to }) => [lane, to]));
  return lowestOffsets([...marks.filter((mark) => mark.stamp >= stamp), { stamp, firsts: ends }]);
}

export interface FeedRead {
  /** Spans with no records that begin exactly where the reader is. */
  readonly holes: readonly (Span & { readonly kind: FeedHole["kind"] })[];
  /** What can be read next, in the order of the partitions. */
  readonly spans: readonly Span[];
  /** The batches that hold those spans. */
  readonly batches: readonly Batch[];
  /** When its oldest batch was read. The lowest stamp goes first, so that no stream waits behind a busier one. */
  readonly stamp: number;
}

/** What comes next in one stream: about `count` records from the batches that were read first. */
export function planRead(snapshot: Snapshot, stream: string, next: NextOffsets, count: number): FeedRead | undefined {
  const entry = streamIn(snapshot, stream);
  const pending = pendingSpans(entry, next);
  if (pending.length === 0) return undefined;
  const ahead = batchesIn(snapshot, stream)
    .filter(({ offsets }) => pending.some(({ lane, from }) => (offsets[lane]?.at(-1)?.to ?? 0) > from))
    .sort((a, b) => a.readFrom - b.readFrom);
  const holes = pending
    .filter((span) => !ahead.some((batch) => hasStartOf(batch, span)))
    .map((span) => holeAt(entry, ahead, span));
  const taken = nextBatches(ahead, pending, count);
  const offsets = unionOffsets(taken.map((batch) => batch.offsets));
  const spans = pending.flatMap((span) => {
    const range = offsets[span.lane]?.find((each) => contains([each], span.from));
    return range ? [{ ...span, to: Math.min(span.to, range.to) }] : [];
  });
  const stamp = holes.length > 0 ? 0 : (taken[0]?.readFrom ?? 0);
  return { holes, spans: spans.sort(inPartitionOrder), batches: taken, stamp };
}

function hasStartOf(batch: Batch, span: Span): boolean {
  return contains(batch.offsets[span.lane] ?? [], span.from);
}

/** The first batch that the reader can go on with, and enough later ones to make `count` records. */
function nextBatches(ahead: readonly Batch[], pending: readonly Span[], count: number): Batch[] {
  const first = ahead.findIndex((batch) => pending.some((span) => hasStartOf(batch, span)));
  if (first < 0) return [];
  const taken: Batch[] = [];
  let records = 0;
  for (const batch of ahead.slice(first)) {
    if (records >= count) break;
    // The first batch isn't counted, since the reader may have had most of it already.
    if (taken.length > 0) records += batch.accepted;
    taken.push(batch);
  }
  return taken;
}

function inPartitionOrder(a: Span, b: Span): number {
  const first = parsePartitionKey(a.lane);
  const second = parsePartitionKey(b.lane);
  return first.source - second.source || first.partition - second.partition;
}

/** The hole at the start of a span. If the catalog lists none there, the records were read and have since expired. */
function holeAt(entry: StreamEntry, batches: readonly Batch[], { lane, from, to }: Span): FeedRead["holes"][number] {
  const holes = entry.holes.filter((hole: Hole) => hole.lane === lane);
  const hole = holes.find((each) => contains([each], from));
  if (hole) return { lane, from, to: Math.min(to, hole.to), kind: hole.kind === "lost" ? "lost" : "skipped" };
  const later = [...holes, ...batches.flatMap(({ offsets }) => offsets[lane] ?? [])].filter((each) => each.from > from);
  return { lane, from, to: later.reduce((end, each) => Math.min(end, each.from), to), kind: "expired" };
}
