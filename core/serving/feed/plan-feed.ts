import { contains } from "../../base/time/ranges.ts";
import type { Batch, Hole, StreamEntry } from "../../catalog/entries.ts";
import { byPartition, type PartitionKey, parsePartitionKey, type Span, unionOffsets } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { batchesIn, streamIn } from "../../catalog/streams/read.ts";
import { lowestOffsets, readMarksOf } from "../../catalog/streams/read-marks.ts";
import type { FeedHole } from "../reports/reports.ts";

export type Place = Readonly<Record<PartitionKey, number>>;

/**
 * Each partition up to its first unread offset: as far as it can be given in order. It only ever grows, so a skipped
 * span that a re-run has asked for stays a hole until it has been read.
 */
export function readySpans({ partitions, holes }: StreamEntry): Span[] {
  return byPartition(partitions).map(([lane, { start, end }]) => {
    const unread = holes.filter((hole) => hole.lane === lane && hole.kind === "unread" && !hole.wanted);
    return { lane, from: start, to: Math.min(end, ...unread.map(({ from }) => from)) };
  });
}

export function pendingSpans(entry: StreamEntry, place: Place): Span[] {
  return readySpans(entry)
    .map((span) => ({ ...span, from: Math.max(span.from, place[span.lane] ?? 0) }))
    .filter(({ from, to }) => from < to);
}

/** A place from which no record that was read at or after a stamp is missed. */
export function placeAt(snapshot: Snapshot, stream: string, stamp: number): Place {
  const marks = batchesIn(snapshot, stream).flatMap(readMarksOf);
  const ends = Object.fromEntries(readySpans(streamIn(snapshot, stream)).map(({ lane, to }) => [lane, to]));
  return lowestOffsets([...marks.filter((mark) => mark.stamp >= stamp), { stamp, firsts: ends }]);
}

export interface FeedStep {
  /** What lies at the place itself and has no records. */
  readonly holes: readonly (Span & { readonly kind: FeedHole["kind"] })[];
  /** What can be read next, in the order of the partitions. */
  readonly spans: readonly Span[];
  /** When the oldest of it was read, so that no stream waits behind a busier one. */
  readonly stamp: number;
}

/** What comes next in one stream: about `count` records from the batches that were read first. */
export function planStep(snapshot: Snapshot, stream: string, place: Place, count: number): FeedStep | undefined {
  const entry = streamIn(snapshot, stream);
  const pending = pendingSpans(entry, place);
  if (pending.length === 0) return undefined;
  const ahead = batchesIn(snapshot, stream)
    .filter(({ offsets }) => pending.some(({ lane, from }) => (offsets[lane]?.at(-1)?.to ?? 0) > from))
    .sort((a, b) => a.readFrom - b.readFrom);
  const holds = (batch: Batch, { lane, from }: Span): boolean => contains(batch.offsets[lane] ?? [], from);
  const holes = pending
    .filter((span) => !ahead.some((batch) => holds(batch, span)))
    .map((span) => holeAt(entry, ahead, span));
  const first = ahead.findIndex((batch) => pending.some((span) => holds(batch, span)));
  const taken: Batch[] = [];
  for (let [at, records] = [first, 0]; at >= 0 && at < ahead.length && records < count; at++) {
    const batch = ahead[at] as Batch;
    // Most of the first may have been given already.
    records += taken.push(batch) > 1 ? batch.accepted : 0;
  }
  const offsets = unionOffsets(taken.map((batch) => batch.offsets));
  const spans = pending.flatMap((span) => {
    const range = offsets[span.lane]?.find((each) => contains([each], span.from));
    return range ? [{ ...span, to: Math.min(span.to, range.to) }] : [];
  });
  const order = (a: Span, b: Span): number =>
    parsePartitionKey(a.lane).source - parsePartitionKey(b.lane).source ||
    parsePartitionKey(a.lane).partition - parsePartitionKey(b.lane).partition;
  return { holes, spans: spans.sort(order), stamp: holes.length > 0 ? 0 : (taken[0]?.readFrom ?? 0) };
}

/** Offsets that were read, and that no batch or hole has, have expired. */
function holeAt(entry: StreamEntry, batches: readonly Batch[], { lane, from, to }: Span): FeedStep["holes"][number] {
  const holes = entry.holes.filter((hole: Hole) => hole.lane === lane);
  const hole = holes.find((each) => contains([each], from));
  if (hole) return { lane, from, to: Math.min(to, hole.to), kind: hole.kind === "lost" ? "lost" : "skipped" };
  const later = [...holes, ...batches.flatMap(({ offsets }) => offsets[lane] ?? [])].filter((each) => each.from > from);
  return { lane, from, to: later.reduce((end, each) => Math.min(end, each.from), to), kind: "expired" };
}
