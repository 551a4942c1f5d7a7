import { limits } from "../../base/limits.ts";
import { allTime, type Ranges, subtract, union, until } from "../../base/time/ranges.ts";
import type { Hole, StreamEntry } from "../entries.ts";
import { jobOfSource } from "../job/result-changes.ts";
import { withoutSealed } from "../job/seal.ts";
import type { PartitionKey } from "../offsets.ts";
import { type Offsets, offsetsOf } from "../offsets.ts";
import type { Snapshot } from "../snapshot.ts";
import type { StreamTimes } from "./coverage.ts";
import { streamIn } from "./read.ts";

/**
 * The event times of the records that `archive.keep` has dropped. For a job, those of the results that its `keep` has
 * dropped, or that it lacks since their input had expired. A gap with no end is left out, or its readers would never move again.
 */
export function expiredTimes(snapshot: Snapshot): StreamTimes {
  return (source) => {
    const job = jobOfSource(source);
    if (job === undefined) return streamIn(snapshot, source).expired.times;
    const { keptFrom = allTime.from, gaps = [] } = snapshot.get("job", job) ?? {};
    return union(
      until(keptFrom),
      withoutSealed(
        snapshot,
        job,
        gaps.filter(({ to }) => to < allTime.to),
      ),
    );
  };
}

/** The times at which a table can no longer be looked up, since `archive.keep` has dropped versions that were in force. */
export function expiredHistory(snapshot: Snapshot): StreamTimes {
  return (table) => until(streamIn(snapshot, table).historyFrom ?? allTime.from);
}

/** The times of records that results made at `stamp` may include, and that no tier has any more. */
export function vanishedTimes(snapshot: Snapshot, stream: string, stamp = Infinity): Ranges {
  return union(expiredTimes(snapshot)(stream), lostTimes(snapshot, stream, stamp));
}

/** Those of them that were lost, and didn't expire. */
export function lostTimes(snapshot: Snapshot, stream: string, stamp = Infinity): Ranges {
  const lost = missingHoles(streamIn(snapshot, stream)).filter(({ readAt }) => readAt !== undefined && readAt <= stamp);
  return union(lost.map((hole) => hole.times));
}

/** Takes offsets out of holes. What is left of each keeps its times. */
export function cutHoles(holes: readonly Hole[], offsets: Offsets): Hole[] {
  return holes.flatMap((hole) => subtract([hole], offsets[hole.lane] ?? []).map((rest) => ({ ...hole, ...rest })));
}

/** Changes the parts of holes that lie at some offsets. */
export function changeHoles(holes: readonly Hole[], offsets: Offsets, change: (hole: Hole) => Hole): Hole[] {
  const outside = cutHoles(holes, offsets);
  return [...outside, ...cutHoles(holes, offsetsOf(outside)).map(change)];
}

/** The event times for which records may be waiting in the log, or at another site. */
export function unreadTimes(entry: StreamEntry): Ranges {
  const unreachable = Object.values(entry.partitions).flatMap(({ unreachable }) =>
    unreachable ? [{ from: unreachable.since, to: allTime.to }] : [],
  );
  return union(
    unreachable,
    entry.upstream?.unread ?? [],
    entry.holes.filter((hole) => hole.kind === "unread").map((hole) => hole.times),
  );
}

/** The lost and skipped holes that no operator has accepted. They make results a gap. */
export function missingHoles(entry: StreamEntry): Hole[] {
  return entry.holes.filter((hole) => hole.kind !== "unread" && !hole.accepted);
}

export function missingTimes(entry: StreamEntry): Ranges {
  return union(missingHoles(entry).map((hole) => hole.times));
}

/** Sorts holes, and merges neighbours: lost and skipped ones always, unread ones only when there are too many. */
export function normaliseHoles(holes: readonly Hole[]): Hole[] {
  const sorted = holes.toSorted(byPosition);
  const unreadCounts = new Map<PartitionKey, number>();
  for (const { lane, kind } of sorted) if (kind === "unread") unreadCounts.set(lane, (unreadCounts.get(lane) ?? 0) + 1);
  const merged: Hole[] = [];
  for (const hole of sorted) {
    const last = merged.at(-1);
    const unreadCount = unreadCounts.get(hole.lane) ?? 0;
    // Unread holes stay apart if they can, since each has narrower times than the two would have together.
    const staysApart = hole.kind === "unread" && unreadCount <= limits.unreadHolesMax;
    if (!last || staysApart || !continues(last, hole)) {
      merged.push(hole);
      continue;
    }
    if (hole.kind === "unread") unreadCounts.set(hole.lane, unreadCount - 1);
    const times = { from: Math.min(last.times.from, hole.times.from), to: Math.max(last.times.to, hole.times.to) };
    merged[merged.length - 1] = { ...last, to: hole.to, times };
  }
  return merged;
}

function byPosition(a: Hole, b: Hole): number {
  if (a.lane === b.lane) return a.from - b.from;
  return a.lane < b.lane ? -1 : 1;
}

/** Whether `next` starts where `hole` ends, and differs from it only in offsets and times. */
function continues(hole: Hole, next: Hole): boolean {
  const isAdjacent = hole.lane === next.lane && hole.to === next.from;
  return (
    isAdjacent &&
    hole.kind === next.kind &&
    hole.accepted === next.accepted &&
    hole.wanted === next.wanted &&
    hole.readAt === next.readAt &&
    hole.isFromRestore === next.isFromRestore
  );
}
