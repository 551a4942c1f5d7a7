import { type DataType, type Schema, typeIn } from "../../base/schema/data-type.ts";
import type { KeyBounds } from "./entries.ts";

/** Only records that have one of these values in a column are wanted. Each is the text of a whole number or a string. */
export interface KeyTest {
  readonly column: string;
  readonly values: readonly string[];
}

/** The types that keys usually have. Their order is the same here as in Parquet's statistics. */
export function hasBounds({ kind }: DataType): boolean {
  return kind === "string" || kind === "int" || kind === "bigint";
}

function compare({ kind }: DataType, a: string, b: string): number {
  return kind === "string" ? Buffer.compare(Buffer.from(a), Buffer.from(b)) : Number(BigInt(a) - BigInt(b));
}

function boundsOf(bounds: KeyBounds | undefined, column: string): KeyBounds[string] | undefined {
  return bounds && Object.hasOwn(bounds, column) ? bounds[column] : undefined;
}

/** False only if no record within some bounds can pass all of the tests. */
export function mayHoldKeys(columns: Schema, bounds: KeyBounds | undefined, tests: readonly KeyTest[]): boolean {
  return tests.every(({ column, values }) => {
    const type = typeIn(columns, column);
    const known = boundsOf(bounds, column);
    if (!type || !known) return true;
    return values.some((value) => compare(type, known.least, value) <= 0 && compare(type, value, known.greatest) <= 0);
  });
}

/** The bounds of several files together. A column has them only if it does in every one. */
export function mergeBounds(columns: Schema, all: readonly (KeyBounds | undefined)[]): KeyBounds {
  const merged = Object.entries(columns).flatMap(([column, type]) => {
    const known = all.flatMap((bounds) => boundsOf(bounds, column) ?? []);
    if (known.length === 0 || known.length < all.length) return [];
    const ends = known.flatMap(({ least, greatest }) => [least, greatest]).sort((a, b) => compare(type, a, b));
    return [[column, { least: ends[0], greatest: ends.at(-1) }]];
  });
  return Object.fromEntries(merged);
}
