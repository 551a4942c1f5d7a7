import { conflict } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { coarsenRanges } from "../../base/time/buckets.ts";
import { type Range, type Ranges, union } from "../../base/time/ranges.ts";
import type { Offsets } from "../offsets.ts";
import type { Draft, Snapshot } from "../snapshot.ts";
import type { Counts } from "./entries.ts";
import { sumCounts } from "./read.ts";
import { recordRewrite } from "./transitions.ts";

/** What an erasure has yet to do: remove the stream's records, compute results without them, and scrub what is left. */
export type ErasureStage = (typeof stages)[number];
const stages = ["records", "results", "scrub", "done"] as const;

/** One use of `erase`. It never holds a value, so that any process can finish it from the hashes alone. */
export interface Erasure {
  readonly id: string;
  readonly stream: string;
  /** The commit from which its values are remembered. No later read keeps a record that has one. */
  readonly stamp: number;
  readonly stage: ErasureStage;
  /** Whether it was asked to change sealed rows too. */
  readonly sealed: boolean;
  /** Covers the event times of the records that it removes. It is final once the stage is past "records". */
  readonly times: Ranges;
  /** The last commit that removed any. Results whose coverage is older may include them. */
  readonly removedAt: number;
  /** The messages that it has removed from the tiers. */
  readonly removed: Counts;
  /** How many segments it has written again. */
  readonly segments: number;
  /** What had been read and not archived at `stamp`, until the records that it removes there have been counted. */
  readonly unarchived?: { readonly offsets: Offsets; readonly times: Ranges } | undefined;
}

/** Messages that an erasure removes, and the event times of the accepted ones. */
export interface Removal extends Counts {
  readonly times: readonly Range[];
}

/** A stream's erasures, oldest first. */
function erasuresOf(snapshot: Snapshot, stream: string): Erasure[] {
  return snapshot.all("erasure", stream).toSorted((a, b) => a.stamp - b.stamp);
}

export function unfinishedErasures(snapshot: Snapshot, stream: string): Erasure[] {
  return erasuresOf(snapshot, stream).filter(({ stage }) => stage !== "done");
}

/** All the messages that a stream's erasures have removed from its tiers. */
export function countErased(snapshot: Snapshot, stream: string): Counts {
  return sumCounts(snapshot.all("erasure", stream).map(({ removed }) => removed));
}

/** Covers the event times of the records that have been erased from a stream after a stamp. */
export function erasedTimesSince(snapshot: Snapshot, stream: string, stamp: number): Ranges {
  const later = snapshot.all("erasure", stream).filter(({ removedAt }) => removedAt > stamp);
  return union(...later.map(({ times }) => times));
}

/** The erasure as a snapshot has it. */
export function erasureIn(snapshot: Snapshot, { id, stream }: Erasure): Erasure {
  const erasure = snapshot.get("erasure", id, stream);
  if (!erasure) throw conflict(`Another process has finished an erasure of "${stream}".`);
  return erasure;
}

/** Call it in the commit that remembers the values. `times` are those at which records are known to have one. */
export function beginErasure(
  draft: Draft,
  begun: Pick<Erasure, "id" | "stream" | "sealed" | "times" | "unarchived">,
): Erasure {
  const { stamp } = draft;
  const times = coarsenRanges(begun.times, limits.timeBucketsMax);
  return put(draft, {
    ...begun,
    times,
    stamp,
    stage: "records",
    removedAt: stamp,
    removed: sumCounts([]),
    segments: 0,
  });
}

/** Call it in the commit that lists a segment without some messages. */
export function recordSegmentErased(draft: Draft, erasure: Erasure, removal: Removal): void {
  const current = erasureIn(draft, erasure);
  recordRemoval(draft, { ...current, segments: current.segments + 1 }, removal);
}

/** The messages to be left out of the unarchived batches have been counted. */
export function recordUnarchivedErased(draft: Draft, erasure: Erasure, removal: Removal): void {
  const current = erasureIn(draft, erasure);
  if (current.unarchived) recordRemoval(draft, { ...current, unarchived: undefined }, removal);
}

/** Jobs go stale at the records' times, as for any rewrite, so that no effect is called. */
function recordRemoval(draft: Draft, erasure: Erasure, removal: Removal): void {
  const hasRecords = removal.times.length > 0;
  if (hasRecords) recordRewrite(draft, erasure.stream, removal.times);
  put(draft, {
    ...erasure,
    times: coarsenRanges([...erasure.times, ...removal.times], limits.timeBucketsMax),
    removedAt: hasRecords ? draft.stamp : erasure.removedAt,
    removed: sumCounts([erasure.removed, removal]),
  });
}

/** An erasure has finished the stage before this one. It never goes back, as a process that was paused might have it. */
export function advanceErasure(draft: Draft, erasure: Erasure, stage: ErasureStage): Erasure {
  const current = erasureIn(draft, erasure);
  if (stages.indexOf(stage) <= stages.indexOf(current.stage)) return current;
  const advanced = put(draft, { ...current, stage });
  mergeOldest(draft, erasure.stream);
  return advanced;
}

/** Once a stream has too many finished erasures, its two oldest become one, so that the catalog doesn't grow. */
function mergeOldest(draft: Draft, stream: string): void {
  const finished = erasuresOf(draft, stream).filter(({ stage }) => stage === "done");
  const [first, second] = finished;
  if (finished.length <= limits.erasuresMax || !first || !second) return;
  draft.delete("erasure", first.id, stream);
  put(draft, {
    ...second,
    times: coarsenRanges([...first.times, ...second.times], limits.timeBucketsMax),
    removedAt: Math.max(first.removedAt, second.removedAt),
    removed: sumCounts([first.removed, second.removed]),
    segments: first.segments + second.segments,
  });
}

function put(draft: Draft, erasure: Erasure): Erasure {
  draft.put("erasure", erasure.id, erasure, erasure.stream);
  return erasure;
}
