import { aggregates } from "./aggregates.ts";

const columns = 8192;
const levels = 32;

/** The first number that SplitMix64 would give, except that the seed is joined to its constant by XOR. */
function hashOf(integer: number): bigint {
  let z = BigInt.asUintN(64, BigInt(integer)) ^ 0x9e3779b97f4a7c15n;
  z = BigInt.asUintN(64, (z ^ (z >> 30n)) * 0xbf58476d1ce4e5b9n);
  z = BigInt.asUintN(64, (z ^ (z >> 27n)) * 0x94d049bb133111ebn);
  return z ^ (z >> 31n);
}

/** A cell is named by the length of a number in binary, and by its first 14 digits. */
function cellOf(integer: number): string {
  const digits = ((hashOf(integer) % (2n ** 45n - 2n ** 13n)) + 2n ** 13n).toString(2);
  return `${digits.length} ${digits.slice(0, 14)}`;
}

/** How many cells so many different values pick, on average. */
export function expectedCells(values: number): number {
  let cells = 0;
  for (let level = 1; level <= levels; level++)
    cells -= columns * Math.expm1(values * Math.log1p(-(2 ** -level) / columns));
  return cells;
}

export function approxDistinct(integers: readonly number[]): number {
  const cells = new Set(integers.map(cellOf)).size;
  let estimate = 0;
  while (expectedCells(estimate + 0.5) < cells) estimate++;
  return estimate;
}

/** The nearest number with eight significant bits. A half goes away from zero. */
function rounded(value: number): number {
  if (value < 0) return -rounded(-value);
  if (value >= 256) return 2 * rounded(value / 2);
  return value >= 128 || value === 0 ? Math.round(value) : rounded(value * 2) / 2;
}

export function approxQuantile(values: readonly number[], share: number): number | null {
  return aggregates.quantile(values.map(rounded), share);
}
