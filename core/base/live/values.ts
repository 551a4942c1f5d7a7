import type { DataType, Schema } from "../schema/data-type.ts";

/**
 * A column's value on the live path. It is exact, and cheap to compare and to store.
 *
 * | Type            | Value                                       |
 * | --------------- | ------------------------------------------- |
 * | string, boolean | Itself                                      |
 * | int, float      | A number                                    |
 * | bigint          | A bigint                                    |
 * | decimal         | A bigint of its units: 12.34 is `1234n`     |
 * | timestamp       | A number of milliseconds                    |
 * | json            | Its text, as DuckDB holds it                |
 * | list, struct    | An array of its items, or of its fields     |
 */
export type Value = null | string | number | bigint | boolean | readonly Value[];

/** One row of a step. No other row of that step has its `id`. */
export interface LiveRow {
  /** In the order of the step's columns. */
  readonly values: readonly Value[];
  /** Event time, in milliseconds. */
  readonly time: number;
  readonly id: string;
}

/** A row that is added, with a sign of 1, or retracted, with -1. An update is a retraction and an addition. */
export interface SignedRow extends LiveRow {
  readonly sign: 1 | -1;
}

export function withSignOf({ values, time, id }: LiveRow, sign: 1 | -1): SignedRow {
  return { values, time, id, sign };
}

/** Where each of some columns is among a row's values. */
export function positionsOf(columns: Schema, names: readonly string[]): number[] {
  const all = Object.keys(columns);
  return names.map((name) => all.indexOf(name));
}

const surrogates = { from: 0xd800, to: 0xe000 };

/** Orders text as DuckDB does, by its UTF-8 bytes. JavaScript's own order puts an emoji before U+E000. */
function compareText(a: string, b: string): number {
  if (a === b) return 0;
  const shared = Math.min(a.length, b.length);
  let at = 0;
  while (at < shared && a.charCodeAt(at) === b.charCodeAt(at)) at++;
  if (at === shared) return a.length - b.length;
  return rankOfUnit(a.charCodeAt(at)) - rankOfUnit(b.charCodeAt(at));
}

function rankOfUnit(unit: number): number {
  return unit >= surrogates.from && unit < surrogates.to ? unit + 0x10000 : unit;
}

/** As in DuckDB, NaN is the greatest number and equals itself, and zero equals minus zero. */
export function compareNumbers(a: number | bigint, b: number | bigint): number {
  if (a < b) return -1;
  if (a > b) return 1;
  return Number(Number.isNaN(a)) - Number(Number.isNaN(b));
}

/** Orders two values of one scalar type, neither of them null. */
export function comparatorOf(type: DataType): (a: Value, b: Value) => number {
  if (type.kind === "string") return compareText as (a: Value, b: Value) => number;
  if (type.kind === "boolean") return (a, b) => Number(a) - Number(b);
  return compareNumbers as (a: Value, b: Value) => number;
}

/** Event order: by time, and then by id. */
export function compareRows(a: Pick<LiveRow, "time" | "id">, b: Pick<LiveRow, "time" | "id">): number {
  return a.time - b.time || compareText(a.id, b.id);
}

/** SQL's `IS NOT DISTINCT FROM`, for two values of one type. */
export function isSameValue(a: Value, b: Value): boolean {
  if (a === b || Object.is(a, b)) return true;
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return false;
  return a.length === b.length && a.every((item, at) => isSameValue(item, b[at] ?? null));
}

/** What V8 spends on a slot, and on the header of an object or array. */
const slotBytes = 8;
const headerBytes = 32;

/** About how much of the heap a value takes. */
export function bytesOfValue(value: Value): number {
  if (typeof value === "string") return slotBytes + headerBytes + value.length;
  if (typeof value !== "object" || value === null) return 2 * slotBytes;
  let bytes = slotBytes + headerBytes;
  for (const item of value) bytes += bytesOfValue(item);
  return bytes;
}

export function bytesOfRow({ values, id }: LiveRow): number {
  return 2 * headerBytes + bytesOfValue(values) + bytesOfValue(id);
}

/** A decimal's units as text with all of its places, as DuckDB writes it: `-5n` at scale 2 is "-0.05". */
export function decimalText(units: bigint, scale: number): string {
  if (scale === 0) return String(units);
  const digits = String(units < 0n ? -units : units).padStart(scale + 1, "0");
  return `${units < 0n ? "-" : ""}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

/** A number as text that sorts as the number does: a letter for its length, then its digits. */
export function sortableText(number: number): string {
  const digits = String(number);
  return String.fromCharCode(96 + digits.length) + digits;
}
