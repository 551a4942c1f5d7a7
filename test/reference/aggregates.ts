const ascending = (values: readonly number[]): number[] => values.toSorted((a, b) => a - b);
const total = (values: readonly number[]): number => values.reduce((sum, value) => sum + value, 0);

/** Each takes a group's values in event order, without the nulls. */
export const aggregates = {
  count: (values) => values.length,
  sum: (values) => (values.length > 0 ? total(values) : null),
  avg: (values) => (values.length > 0 ? total(values) / values.length : null),
  min: (values) => ascending(values)[0] ?? null,
  max: (values) => ascending(values).at(-1) ?? null,
  first: (values) => values[0] ?? null,
  last: (values) => values.at(-1) ?? null,
  nthLargest: (values, rank) => ascending(values).at(-rank) ?? null,
  nthSmallest: (values, rank) => ascending(values)[rank - 1] ?? null,
  countDistinct: (values) => new Set(values).size,
  quantile(values, share) {
    const place = (values.length - 1) * share;
    const [low, high] = [ascending(values)[Math.floor(place)], ascending(values)[Math.ceil(place)]];
    return low === undefined || high === undefined ? null : low + (high - low) * (place - Math.floor(place));
  },
  stddev(values) {
    if (values.length < 2) return null;
    const mean = total(values) / values.length;
    return Math.sqrt(total(values.map((value) => (value - mean) ** 2)) / (values.length - 1));
  },
} satisfies Record<string, (values: readonly number[], parameter: number) => number | null>;
