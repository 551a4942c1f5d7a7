import { intersect, overlaps, type Range, type Ranges, size, subtract, union } from "../base/time/ranges.ts";

/** One partition of one source, as `source/partition`. */
export type PartitionKey = `${number}/${number}`;

/** A range of offsets of one partition. */
export interface Span extends Range {
  readonly lane: PartitionKey;
}

/** A set of positions. A lane with no offsets is left out. */
export type Offsets = Readonly<Record<PartitionKey, Ranges>>;

export function partitionKeyOf(source: number, partition: number): PartitionKey {
  return `${source}/${partition}`;
}

export function parsePartitionKey(lane: PartitionKey): { source: number; partition: number } {
  const [source = 0, partition = 0] = lane.split("/").map(Number);
  return { source, partition };
}

export function byPartition<T>(record: Readonly<Record<PartitionKey, T>>): [PartitionKey, T][] {
  return Object.entries(record) as [PartitionKey, T][];
}

export function spansOf(offsets: Offsets): Span[] {
  return byPartition(offsets).flatMap(([lane, ranges]) => ranges.map((range) => ({ lane, ...range })));
}

export function offsetsOf(spans: readonly Span[]): Offsets {
  const lanes = new Map<PartitionKey, Range[]>();
  for (const span of spans) lanes.set(span.lane, lanes.get(span.lane)?.concat(span) ?? [span]);
  return fromPartitions([...lanes].map(([lane, ranges]) => [lane, union(ranges)]));
}

function fromPartitions(lanes: readonly (readonly [PartitionKey, Ranges])[]): Offsets {
  return Object.fromEntries(lanes.filter(([, ranges]) => ranges.length > 0));
}

export function unionOffsets(sets: readonly Offsets[]): Offsets {
  return offsetsOf(sets.flatMap(spansOf));
}

export function subtractOffsets(set: Offsets, removed: Offsets): Offsets {
  return fromPartitions(byPartition(set).map(([lane, ranges]) => [lane, subtract(ranges, removed[lane] ?? [])]));
}

export function intersectOffsets(a: Offsets, b: Offsets): Offsets {
  return fromPartitions(byPartition(a).map(([lane, ranges]) => [lane, intersect(ranges, b[lane] ?? [])]));
}

export function offsetsOverlap(a: Offsets, b: Offsets): boolean {
  return byPartition(a).some(([lane, ranges]) => overlaps(ranges, b[lane] ?? []));
}

export function countOffsets(offsets: Offsets): number {
  return size(Object.values(offsets).flat());
}

export function isEmpty(offsets: Offsets): boolean {
  return Object.keys(offsets).length === 0;
}

export function includesOffsets(set: Offsets, part: Offsets): boolean {
  return isEmpty(subtractOffsets(part, set));
}

export function describeOffsets(offsets: Offsets): string {
  const spans = spansOf(offsets);
  const named = spans
    .slice(0, 3)
    .map(({ lane, from, to }) => `${from} to ${to} of partition ${parsePartitionKey(lane).partition}`);
  return `offsets ${named.join(", ")}${spans.length > 3 ? ` and ${spans.length - 3} more spans` : ""}`;
}
