import { mergeBuckets } from "../../base/time/buckets.ts";
import { allTime } from "../../base/time/ranges.ts";
import { partitionKeyOf } from "../../catalog/offsets.ts";
import { confirmation, type MeasuredSpan } from "../../catalog/stream/confirmed-time.ts";
import type { Measured, NotedSpan } from "./measure.ts";
import type { GroupTimes, RunTimes } from "./spool/group-times.ts";

/**
 * Gives what `measure` does, for a spool of so many messages of which none is rejected. It gives undefined if only a look at
 * each record would do: when some are dated too late to be on time, or when a run of them crosses from one span into another.
 */
export function measureSpooled(
  groups: readonly GroupTimes[],
  messages: number,
  spans: readonly NotedSpan[],
): Measured | undefined {
  const measured = spans.map(
    ({ lane, from, to }): MeasuredSpan => ({ lane, from, to, newest: allTime.from, newestOffset: from, lastTimes: [] }),
  );
  for (const run of groups.flatMap(({ runs }) => runs)) {
    const key = partitionKeyOf(run.source, run.partition);
    const at = spans.findIndex(({ lane, from, to }) => lane === key && from <= run.firstOffset && run.lastOffset < to);
    const [span, before] = [spans[at], measured[at]];
    if (!span || !before || run.newest >= span.onTimeUntil) return undefined;
    measured[at] = followedBy(before, run);
  }
  const times = mergeBuckets(groups.flatMap(({ buckets }) => buckets));
  const accepted = times.reduce((sum, { rows }) => sum + rows, 0);
  return { accepted, rejected: 0, tombstones: messages - accepted, times, spans: measured };
}

function followedBy(span: MeasuredSpan, run: RunTimes): MeasuredSpan {
  const { newest, newestOffset } = run.newest > span.newest ? run : span;
  const lastTimes = [...span.lastTimes, ...run.lastTimes].slice(-confirmation.records);
  return { ...span, newest, newestOffset, lastTimes };
}
