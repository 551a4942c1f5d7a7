import { limits } from "../../base/limits.ts";
import { allTime, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { Hole, StreamEntry } from "../entries.ts";
import type { PartitionKey } from "../offsets.ts";
import { type Offsets, offsetsOf } from "../offsets.ts";
import type { Snapshot } from "../snapshot.ts";
import type { StreamTimes } from "./coverage.ts";
import { streamIn } from "./read.ts";

export function expiredTimes(snapshot: Snapshot): StreamTimes {
  return (stream) => streamIn(snapshot, stream).expired.times;
}

/** The times of records that results made at `stamp` may include, and that no tier has any more. */
export function vanishedTimes(snapshot: Snapshot, stream: string, stamp = Infinity): Ranges {
  const entry = streamIn(snapshot, stream);
  const lost = missingHoles(entry).filter(({ readAt }) => readAt !== undefined && readAt <= stamp);
  return union(
    entry.expired.times,
    lost.map((hole) => hole.times),
  );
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

export function missingHoles(entry: StreamEntry): Hole[] {
  return entry.holes.filter((hole) => hole.kind !== "unread" && !hole.accepted);
}

export function missingTimes(entry: StreamEntry): Ranges {
  return union(missingHoles(entry).map((hole) => hole.times));
}

/** Sorts holes, and merges neighbours: lost and skipped ones always, unread ones only when there are too many. */
export function normaliseHoles(holes: readonly Hole[]): Hole[] {
  const sorted = holes.toSorted((a, b) => (a.lane === b.lane ? a.from - b.from : a.lane < b.lane ? -1 : 1));
  const unread = new Map<PartitionKey, number>();
  for (const { lane, kind } of sorted) if (kind === "unread") unread.set(lane, (unread.get(lane) ?? 0) + 1);
  const tidy: Hole[] = [];
  for (const hole of sorted) {
    const last = tidy.at(-1);
    const alike =
      last?.kind === hole.kind &&
      last.accepted === hole.accepted &&
      last.wanted === hole.wanted &&
      last.readAt === hole.readAt;
    const crowded = (unread.get(hole.lane) ?? 0) > limits.unreadHolesMax;
    if (!alike || last.lane !== hole.lane || last.to !== hole.from || (hole.kind === "unread" && !crowded)) {
      tidy.push(hole);
      continue;
    }
    if (hole.kind === "unread") unread.set(hole.lane, (unread.get(hole.lane) ?? 0) - 1);
    const times = { from: Math.min(last.times.from, hole.times.from), to: Math.max(last.times.to, hole.times.to) };
    tidy[tidy.length - 1] = { ...last, to: hole.to, times };
  }
  return tidy;
}
