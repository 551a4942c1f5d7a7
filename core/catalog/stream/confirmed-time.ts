import { joinBuckets } from "../../base/time/buckets.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { Span } from "../offsets.ts";
import type { Snapshot } from "../snapshot.ts";
import type { Progression } from "./entries.ts";
import { bucketsIn, streamIn } from "./read.ts";

// Age counts back from a stream's confirmed time and not from its newest record, which one typo can put years ahead.
// It is the time that most of the stream's last records have reached, carried on to any newer ones that follow at
// their usual spacing. It never goes back.

export const confirmation = {
  /** The last records that are looked at. More than half must agree, so ten outliers in a row confirm nothing. */
  records: 20,
  /** A read of more partitions than this is sampled, so that a few outliers in each don't add up to a majority. */
  partitionsMax: 4,
  /** A newer record is in step if it follows the one before within this many usual gaps. */
  gapsMax: 2,
} as const;

/** A span, and what its on-time records say of how far the stream has come. */
export interface MeasuredSpan extends Span {
  /** The newest event time, and the offset of a record that has it. */
  readonly newest: number;
  readonly newestOffset: number;
  /** The event times of the last few records, in order of offset. */
  readonly lastTimes: readonly number[];
}

const noProgression: Progression = { confirmed: allTime.from, recent: [] };

export function confirmedTime(snapshot: Snapshot, stream: string): number {
  return progressionOf(snapshot, stream).confirmed;
}

export function progressionOf(snapshot: Snapshot, stream: string): Progression {
  return streamIn(snapshot, stream).progression ?? estimateProgression(snapshot, stream);
}

/** A stream's progression once some more of its records have been read. */
export function progressBy(before: Progression, spans: readonly MeasuredSpan[]): Progression {
  return withRecords(before, lastTimesOf(spans));
}

/** The same for records that are decoded a second time. They must not count twice among the last ones. */
export function reconfirm(before: Progression, spans: readonly MeasuredSpan[]): Progression {
  return { ...before, confirmed: Math.max(before.confirmed, progressBy(noProgression, spans).confirmed) };
}

/** The gap between neighbours among some times. It is the lower quartile, so that outliers don't widen it. */
export function usualGap(times: readonly number[]): number {
  const sorted = ascending(times);
  const gaps = sorted.slice(1).map((time, at) => time - (sorted[at] ?? time));
  return ascending(gaps)[Math.floor(gaps.length / 4)] ?? 0;
}

function withRecords(before: Progression, times: readonly number[]): Progression {
  const recent = [...before.recent, ...times].slice(-confirmation.records);
  return { confirmed: Math.max(before.confirmed, confirmedBy(recent)), recent };
}

/** The time that a majority of the recent records have reached, carried on to newer ones that follow in step. */
function confirmedBy(recent: readonly number[]): number {
  const sorted = ascending(recent);
  const majority = Math.floor(confirmation.records / 2) + 1;
  let reached = sorted.at(-majority) ?? allTime.from;
  if (recent.length < confirmation.records) return reached;
  const gapMax = confirmation.gapsMax * usualGap(recent);
  for (const time of sorted.slice(-majority)) if (time - reached <= gapMax) reached = time;
  return reached;
}

/** Partitions have no order among them, so the newest of each one's last records stand for the last of all. */
function lastTimesOf(spans: readonly MeasuredSpan[]): readonly number[] {
  const byPartition = new Map<string, readonly number[]>();
  for (const { lane, lastTimes } of spans.toSorted((a, b) => a.from - b.from))
    byPartition.set(lane, [...(byPartition.get(lane) ?? []), ...lastTimes].slice(-confirmation.records));
  const times = [...byPartition.values()].flat();
  if (times.length <= confirmation.records) return times;
  const stride = Math.ceil(times.length / (confirmation.records * confirmation.partitionsMax));
  return ascending(times).filter((_, at) => at % stride === 0);
}

/**
 * An entry that an earlier release or a restore made has no progression until its next checkpoint, so we estimate one
 * from the newest records. Buckets are cut at the widest gaps, so an outlier has one to itself.
 */
function estimateProgression(snapshot: Snapshot, stream: string): Progression {
  const { newest, expired } = streamIn(snapshot, stream);
  const gone = expired.times.slice(-1).map((times) => ({ ...times, rows: expired.accepted }));
  const onTime = joinBuckets([...gone, ...bucketsIn(snapshot, stream)]).filter(({ from }) => from <= newest);
  const times = onTime
    .slice(-confirmation.records)
    .flatMap(({ to, rows }) => Array<number>(Math.min(rows, confirmation.records)).fill(Math.min(to - 1, newest)));
  return withRecords(noProgression, times);
}

function ascending(times: readonly number[]): number[] {
  return times.toSorted((a, b) => a - b);
}
