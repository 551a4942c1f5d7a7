import { limits } from "../../base/limits.ts";
import type { Batch, ReadMark } from "../entries.ts";
import { byPartition, type PartitionKey } from "../offsets.ts";

export function readMarksOf({ reads, readTo, offsets }: Batch): readonly ReadMark[] {
  const firsts = byPartition(offsets).map(([lane, [first]]) => [lane, first?.from ?? 0]);
  return reads ?? [{ stamp: readTo, firsts: Object.fromEntries(firsts) }];
}

export function lowestOffsets(marks: readonly ReadMark[]): Record<PartitionKey, number> {
  const lowest: Record<PartitionKey, number> = {};
  for (const [lane, offset] of marks.flatMap(({ firsts }) => byPartition(firsts)))
    lowest[lane] = Math.min(lowest[lane] ?? offset, offset);
  return lowest;
}

/** Two marks merge into one with the later stamp, so a record may seem to have been read later, but never earlier. */
export function mergeReadMarks(batches: readonly Batch[]): ReadMark[] {
  const marks = batches.flatMap(readMarksOf).sort((a, b) => a.stamp - b.stamp);
  const countMax = Math.max(limits.readMarkOffsetsMax / Math.max(byPartition(lowestOffsets(marks)).length, 1), 2);
  while (marks.length > countMax) {
    // What the mark at each place would span, were it to take in the one before.
    const spans = marks.slice(1).map(({ stamp }, at) => stamp - (marks[Math.max(at - 1, 0)]?.stamp ?? 0));
    const at = spans.indexOf(Math.min(...spans));
    marks.splice(at, 2, { stamp: marks[at + 1]?.stamp ?? 0, firsts: lowestOffsets(marks.slice(at, at + 2)) });
  }
  return marks;
}
