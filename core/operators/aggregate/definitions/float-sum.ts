import { addExact, type Exact, exactOf, nearestDouble } from "./binary-floats.ts";

/**
 * A sum of doubles that is rounded only when it is read. So it is the same in any order, and taking a large value back
 * out leaves the small ones: 1e20 + 1 - 1e20 is 1.
 */
export interface FloatSum {
  readonly finite: Exact;
  /** The values that aren't finite are counted, so that they can be taken back out too. */
  nans: number;
  infinities: number;
  negativeInfinities: number;
}

export function emptyFloatSum(): FloatSum {
  return { finite: exactOf(0), nans: 0, infinities: 0, negativeInfinities: 0 };
}

export function addFloat(sum: FloatSum, value: number, sign: 1 | -1): void {
  if (Number.isNaN(value)) sum.nans += sign;
  else if (value === Infinity) sum.infinities += sign;
  else if (value === -Infinity) sum.negativeInfinities += sign;
  else addExact(sum.finite, exactOf(sign * value));
}

/** The double that is nearest to the sum. */
export function roundedSum({ finite, nans, infinities, negativeInfinities }: FloatSum): number {
  if (nans > 0 || (infinities > 0 && negativeInfinities > 0)) return Number.NaN;
  if (infinities > 0) return Infinity;
  return negativeInfinities > 0 ? -Infinity : nearestDouble(finite);
}
