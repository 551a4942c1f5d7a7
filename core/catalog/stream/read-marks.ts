import { limits } from "../../base/limits.ts";
import type { Batch, ReadMark } from "../entries.ts";
import { byPartition, type PartitionKey } from "../offsets.ts";

// Merging batches would lose when each was read, so a merged batch keeps a bounded list of marks that say so.

/** A batch that was never merged has one mark, which is implied. */
export function readMarksOf({ reads, readTo, offsets }: Batch): readonly ReadMark[] {
  const firsts = byPartition(offsets).map(([key, [first]]) => [key, first?.from ?? 0]);
  return reads ?? [{ stamp: readTo, firsts: Object.fromEntries(firsts) }];
}

export function lowestOffsets(marks: readonly ReadMark[]): Record<PartitionKey, number> {
  const lowest: Record<PartitionKey, number> = {};
  for (const [key, offset] of marks.flatMap(({ firsts }) => byPartition(firsts)))
    lowest[key] = Math.min(lowest[key] ?? offset, offset);
  return lowest;
}

/** Two marks merge into one with the later stamp, so a record may seem to have been read later, but never earlier. */
export function mergeReadMarks(batches: readonly Batch[]): ReadMark[] {
  const marks = batches.flatMap(readMarksOf).sort((a, b) => a.stamp - b.stamp);
  const partitions = Math.max(byPartition(lowestOffsets(marks)).length, 1);
  const countMax = Math.max(limits.readMarkOffsetsMax / partitions, 2);
  while (marks.length > countMax) {
    // A mark stands for the time since the mark before it. We merge the pair that would then stand for the least.
    const durations = marks.slice(1).map(({ stamp }, at) => stamp - (marks[Math.max(at - 1, 0)]?.stamp ?? 0));
    const at = durations.indexOf(Math.min(...durations));
    marks.splice(at, 2, { stamp: marks[at + 1]?.stamp ?? 0, firsts: lowestOffsets(marks.slice(at, at + 2)) });
  }
  return marks;
}
