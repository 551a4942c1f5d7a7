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

/** Extents only grow. When there are too many, the two that it costs least to blur become one. */
export function addExtents(extents: Extents, added: Extents): Extents {
  const covers = (a: SessionExtent, b: SessionExtent): boolean =>
    a.from <= b.from && a.to >= b.to && a.lengthMs >= b.lengthMs;
  const fresh = added.filter((extent) => !extents.some((known) => covers(known, extent)));
  if (fresh.length === 0) return extents;
  const all = [...extents.filter((known) => !fresh.some((extent) => covers(extent, known))), ...fresh].sort(
    (a, b) => a.from - b.from,
  );
  const newest = all.at(-1)?.to ?? 0;
  while (all.length > limits.sessionExtentsMax) {
    const pairs = all.slice(1).map((b, at) => {
      const a = all[at] ?? b;
      const merged = { from: a.from, to: Math.max(a.to, b.to), lengthMs: Math.max(a.lengthMs, b.lengthMs) };
      // Precision matters most near the present, where records still arrive.
      const blur = merged.to - merged.from + Math.abs(a.lengthMs - b.lengthMs);
      return { at, merged, cost: blur / (Math.max(newest - merged.to, 0) + merged.lengthMs) };
    });
    const { at, merged } = pairs.reduce((best, pair) => (pair.cost < best.cost ? pair : best));
    all.splice(at, 2, merged);
  }
  return all;
}
