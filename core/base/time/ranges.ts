/** Half-open, like every range in Continuum: milliseconds of event time, or offsets. */
export interface Range {
  readonly from: number;
  readonly to: number;
}

/** A set of times or offsets. Its ranges are sorted, none is empty, and no two overlap or touch. */
export type Ranges = readonly Range[];

/** Wider than any timestamp plus any duration, and still exact in JSON and as microseconds in a BIGINT. */
export const allTime: Range = { from: -1e15, to: 1e15 };

export function union(...sets: readonly (readonly Range[])[]): Ranges {
  const sorted = sets.flat().sort((a, b) => a.from - b.from);
  const merged: Range[] = [];
  for (const { from, to } of sorted) {
    if (from >= to) continue;
    const last = merged.at(-1);
    if (last && from <= last.to) merged[merged.length - 1] = { from: last.from, to: Math.max(last.to, to) };
    else merged.push({ from, to });
  }
  return merged;
}

export function subtract(set: Ranges, removed: Ranges): Ranges {
  const rest: Range[] = [];
  let first = 0;
  for (const range of set) {
    let from = range.from;
    while ((removed[first]?.to ?? Infinity) <= from) first++;
    for (let at = first; at < removed.length; at++) {
      const cut = removed[at];
      if (!cut || cut.from >= range.to) break;
      if (cut.from > from) rest.push({ from, to: cut.from });
      from = cut.to;
    }
    if (from < range.to) rest.push({ from, to: range.to });
  }
  return rest;
}

export function intersect(a: Ranges, b: Ranges): Ranges {
  return subtract(a, subtract(a, b));
}

export function overlaps(a: readonly Range[], b: readonly Range[]): boolean {
  return a.some((x) => b.some((y) => x.from < y.to && y.from < x.to));
}

export function contains(set: readonly Range[], point: number): boolean {
  return set.some((range) => range.from <= point && point < range.to);
}

export function size(set: readonly Range[]): number {
  return set.reduce((sum, range) => sum + range.to - range.from, 0);
}

/** The one range that covers a set, or none. */
export function hull(set: Ranges): Ranges {
  const first = set[0];
  const last = set.at(-1);
  return first && last ? [{ from: first.from, to: last.to }] : [];
}

/** Moves each range's ends, keeping them within all time. */
export function stretch(set: Ranges, move: (range: Range) => Range): Ranges {
  return intersect(union(set.map(move)), [allTime]);
}

export function widen(set: Ranges, before: number, after: number): Ranges {
  return stretch(set, ({ from, to }) => ({ from: from - before, to: to + after }));
}

export function since(from: number): Ranges {
  return union([{ from, to: allTime.to }]);
}

export function until(to: number): Ranges {
  return union([{ from: allTime.from, to }]);
}
