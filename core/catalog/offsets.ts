import { intersect, overlaps, type Range, type Ranges, size, subtract, union } from "../base/time/ranges.ts";

/** One partition of one source, as `source/partition`. */
export type PartitionKey = `${number}/${number}`;

/** A range of offsets of one partition. */
export interface Span extends Range {
  /** The partition key. The field is stored in the catalog, so it keeps this older name. */
  readonly lane: PartitionKey;
}

/** A set of positions. A partition with no offsets is left out. */
export type Offsets = Readonly<Record<PartitionKey, Ranges>>;

export function partitionKeyOf(source: number, partition: number): PartitionKey {
  return `${source}/${partition}`;
}

export function parsePartitionKey(key: PartitionKey): { source: number; partition: number } {
  const slash = key.indexOf("/");
  return { source: Number(key.slice(0, slash)), partition: Number(key.slice(slash + 1)) };
}

/** `Object.entries`, keeping the type of the keys. */
export function byPartition<T>(record: Readonly<Record<PartitionKey, T>>): [PartitionKey, T][] {
  return Object.entries(record) as [PartitionKey, T][];
}

export function spansOf(offsets: Offsets): Span[] {
  return byPartition(offsets).flatMap(([key, ranges]) => ranges.map((range) => ({ lane: key, ...range })));
}

export function offsetsOf(spans: readonly Span[]): Offsets {
  const grouped = new Map<PartitionKey, Range[]>();
  for (const span of spans) grouped.set(span.lane, grouped.get(span.lane)?.concat(span) ?? [span]);
  return fromPartitions([...grouped].map(([key, ranges]) => [key, union(ranges)]));
}

function fromPartitions(partitions: readonly (readonly [PartitionKey, Ranges])[]): Offsets {
  return Object.fromEntries(partitions.filter(([, ranges]) => ranges.length > 0));
}

export function unionOffsets(sets: readonly Offsets[]): Offsets {
  return offsetsOf(sets.flatMap(spansOf));
}

export function subtractOffsets(set: Offsets, removed: Offsets): Offsets {
  return fromPartitions(byPartition(set).map(([key, ranges]) => [key, subtract(ranges, removed[key] ?? [])]));
}

export function intersectOffsets(a: Offsets, b: Offsets): Offsets {
  return fromPartitions(byPartition(a).map(([key, ranges]) => [key, intersect(ranges, b[key] ?? [])]));
}

export function offsetsOverlap(a: Offsets, b: Offsets): boolean {
  return byPartition(a).some(([key, ranges]) => overlaps(ranges, b[key] ?? []));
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

const spansNamedMax = 3;

/** Offsets in words, for a message. */
export function describeOffsets(offsets: Offsets): string {
  const spans = spansOf(offsets);
  const named = spans
    .slice(0, spansNamedMax)
    .map(({ lane, from, to }) => `${from} to ${to} of partition ${parsePartitionKey(lane).partition}`);
  const unnamed = spans.length - named.length;
  return `offsets ${named.join(", ")}${unnamed > 0 ? ` and ${unnamed} more spans` : ""}`;
}
