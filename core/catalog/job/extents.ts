import { limits } from "../../base/limits.ts";
import type { Range } from "../../base/time/ranges.ts";

/**
 * Sessions that start in a range last at most `lengthMs`, their gap included. Only the data can say how far
 * a session reaches, so each refresh leaves these in the catalog, and status needs nothing else.
 */
export interface SessionExtent extends Range {
  readonly lengthMs: number;
}

export type Extents = readonly SessionExtent[];

/** Adds to a job's extents, which only grow. If there are then too many, neighbours are merged. */
export function addExtents(extents: Extents, added: Extents): Extents {
  const fresh = added.filter((extent) => !extents.some((known) => covers(known, extent)));
  if (fresh.length === 0) return extents;
  const kept = extents.filter((known) => !fresh.some((extent) => covers(extent, known)));
  const all = [...kept, ...fresh].sort((a, b) => a.from - b.from);
  const newest = all.at(-1)?.to ?? 0;
  while (all.length > limits.sessionExtentsMax) {
    const { at, merged } = cheapestMerge(all, newest);
    all.splice(at, 2, merged);
  }
  return all;
}

function covers(a: SessionExtent, b: SessionExtent): boolean {
  return a.from <= b.from && a.to >= b.to && a.lengthMs >= b.lengthMs;
}

/** The two neighbours that lose least precision by merging: the index of the first, and what they become. */
function cheapestMerge(sorted: Extents, newest: number): { at: number; merged: SessionExtent } {
  const pairs = sorted.slice(1).map((b, at) => {
    const a = sorted[at] ?? b;
    const merged = { from: a.from, to: Math.max(a.to, b.to), lengthMs: Math.max(a.lengthMs, b.lengthMs) };
    const imprecisionMs = merged.to - merged.from + Math.abs(a.lengthMs - b.lengthMs);
    // Precision matters most near the present, where records still arrive.
    const ageMs = Math.max(newest - merged.to, 0);
    return { at, merged, cost: imprecisionMs / (ageMs + merged.lengthMs) };
  });
  return pairs.reduce((best, pair) => (pair.cost < best.cost ? pair : best));
}

/** The extents of some sessions. They are divided into buckets by their start, as the bulk form divides them. */
export function extentsOf(sessions: readonly Range[]): Extents {
  const sorted = sessions.toSorted((a, b) => a.from - b.from);
  const spanMs = (sorted.at(-1)?.from ?? 0) - (sorted[0]?.from ?? 0);
  const bucketMs = spanMs / (limits.sessionExtentsMax / 2);
  const extents: SessionExtent[] = [];
  for (const { from, to } of sorted) {
    const open = extents.at(-1);
    if (!open || from - open.from > bucketMs) extents.push({ from, to: from + 1, lengthMs: to - from });
    else extents[extents.length - 1] = { from: open.from, to: from + 1, lengthMs: Math.max(open.lengthMs, to - from) };
  }
  return extents;
}
