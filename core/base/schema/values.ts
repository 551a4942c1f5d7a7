import {
  DuckDBDecimalValue,
  DuckDBListValue,
  DuckDBStructValue,
  DuckDBTimestampTZValue,
  type DuckDBValue,
} from "@duckdb/node-api";
import { invalid } from "../errors.ts";
import type { Value } from "../live/values.ts";
import { remembered } from "../remembered.ts";
import { parseIso, timestampRange } from "../time/instant.ts";
import { type DataType, describeType, mapValues, type Schema } from "./data-type.ts";

/** A row as JavaScript sees it. */
export type Row = Record<string, unknown>;

/** Makes the function that turns DuckDB's value of a column into JavaScript's. */
export function valueReader(type: DataType, name: string): (value: DuckDBValue) => unknown {
  const read = nonNullReader(type, name);
  return (value) => (value === null ? null : read(value));
}

function nonNullReader(type: DataType, name: string): (value: DuckDBValue) => unknown {
  switch (type.kind) {
    case "int":
      return (value) => safeInt(value as bigint, name);
    case "timestamp":
      return (value) => new Date(Number((value as DuckDBTimestampTZValue).micros / 1000n));
    case "decimal":
      return String;
    case "json":
      return (value) => parseJsonExactly(String(value));
    case "list": {
      const read = valueReader(type.item, name);
      return (value) => (value as DuckDBListValue).items.map(read);
    }
    case "struct": {
      const readers = mapValues(type.fields, (field, inner) => valueReader(field, `${name}.${inner}`));
      return (value) => mapValues(readers, (read, inner) => read((value as DuckDBStructValue).entries[inner] ?? null));
    }
    case "string":
    case "bigint":
    case "float":
    case "boolean":
      return (value) => value;
  }
}

/** An int as a user sees it. Arithmetic can take one past what a number holds exactly, and then this throws. */
export function safeInt(value: number | bigint, name: string): number {
  if (Number.isSafeInteger(Number(value))) return Number(value);
  throw invalid(
    `Column "${name}" is an int, and ${BigInt(value)} is past 2^53, where a number would be rounded.`,
    "Make it a bigint: declare t.bigint(), or use .toBigint() before the arithmetic or sum.",
  );
}

/** An integer past 2^53 comes as text, as a bigint does in JSON, since a number would round it. */
export function parseJsonExactly(json: string): unknown {
  const exact = (token: string): string =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token;
  return JSON.parse(/\d{16}/.test(json) ? json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|[-\d][-+.\deE]*/g, exact) : json);
}

/** DuckDB's value for one that a user gave. It throws, naming the column, unless the value fits exactly. */
export function toDuckValue(value: unknown, type: DataType, name: string): DuckDBValue {
  return wrap(checkedValue(value, type, name), type);
}

export function toDuckStruct(row: unknown, schema: Schema, prefix = ""): DuckDBStructValue {
  return wrapStruct(checkedValues(row, schema, prefix), schema);
}

function wrap(value: Value, type: DataType): DuckDBValue {
  if (value === null) return null;
  switch (type.kind) {
    case "int":
      return BigInt(value as number);
    case "decimal":
      return new DuckDBDecimalValue(value as bigint, type.precision, type.scale);
    case "timestamp":
      return new DuckDBTimestampTZValue(BigInt(value as number) * 1000n);
    case "list":
      return new DuckDBListValue((value as Value[]).map((item) => wrap(item, type.item)));
    case "struct":
      return wrapStruct(value as Value[], type.fields);
    case "string":
    case "bigint":
    case "float":
    case "boolean":
    case "json":
      return value as DuckDBValue;
  }
}

function wrapStruct(values: readonly Value[], schema: Schema): DuckDBStructValue {
  const entries: Record<string, DuckDBValue> = {};
  let at = 0;
  for (const { name, type } of fieldsOf(schema)) entries[name] = wrap(values[at++] ?? null, type);
  return new DuckDBStructValue(entries);
}

interface Field {
  readonly name: string;
  readonly type: DataType;
  /** Every object inherits a `constructor`, say, which is not a value for a column of that name. */
  readonly isInherited: boolean;
}

/** Listing a schema's fields costs more than checking a row, so it is done once. */
const fieldsOf = remembered((schema: Schema): readonly Field[] =>
  Object.entries(schema).map(([name, type]) => ({ name, type, isInherited: name in Object.prototype })),
);

function checkedValue(value: unknown, type: DataType, name: string): Value {
  if (value === null || value === undefined) {
    if (type.nullable || (type.kind === "json" && value === null)) return null;
    throw invalid(`Column "${name}" has no value.`, "Give it one, or declare it .nullable().");
  }
  const converted = convert(value, type, name);
  if (converted !== undefined) return converted;
  const shown = typeof value === "string" ? JSON.stringify(value.slice(0, 80)) : String(value).slice(0, 80);
  throw invalid(`Column "${name}" is ${describeType(type)}, and ${shown} is not.`, "Give it a value of that type.");
}

/** Checks a row that a user gave, and gives its live values. Text is as it was given, even with a lone surrogate. */
export function checkedValues(row: unknown, schema: Schema, prefix = ""): Value[] {
  if (typeof row !== "object" || row === null || Array.isArray(row) || row instanceof Promise) {
    const given = row instanceof Promise ? "a promise" : Array.isArray(row) ? "an array" : String(row);
    throw invalid(`A row must be an object, and ${given} was given.`, "Return the row itself, without awaiting.");
  }
  return fieldsOf(schema).map(({ name, type, isInherited }) => {
    const value = isInherited && !Object.hasOwn(row, name) ? undefined : (row as Row)[name];
    return checkedValue(value, type, prefix + name);
  });
}

function convert(value: unknown, type: DataType, name: string): Value | undefined {
  switch (type.kind) {
    case "string":
      return typeof value === "string" ? value : undefined;
    case "boolean":
      return typeof value === "boolean" ? value : undefined;
    case "float":
      return typeof value === "number" ? value : undefined;
    case "int":
      return (typeof value === "number" || typeof value === "bigint") && Number.isSafeInteger(Number(value))
        ? withoutMinusZero(Number(value))
        : undefined;
    case "bigint": {
      const exact =
        typeof value === "bigint" ||
        Number.isSafeInteger(value) ||
        (typeof value === "string" && /^-?\d+$/.test(value));
      const integer = exact ? BigInt(value as string) : undefined;
      return integer !== undefined && BigInt.asIntN(64, integer) === integer ? integer : undefined;
    }
    case "decimal":
      return toDecimal(String(value), type.precision, type.scale);
    case "timestamp": {
      const ms = typeof value === "string" ? parseIso(value) : value instanceof Date ? value.getTime() : value;
      const valid = typeof ms === "number" && ms >= timestampRange.from && ms < timestampRange.to;
      return valid ? withoutMinusZero(Math.floor(ms)) : undefined;
    }
    case "json":
      return storableJson(value);
    case "list":
      return Array.isArray(value) ? checkedItems(value, type.item, name) : undefined;
    case "struct":
      return checkedValues(value, type.fields, `${name}.`);
  }
}

/** A hole in a sparse array is a null. */
function checkedItems(given: readonly unknown[], type: DataType, name: string): Value[] {
  const items: Value[] = [];
  for (let at = 0; at < given.length; at++) items.push(at in given ? checkedValue(given[at], type, name) : null);
  return items;
}

/**
 * JavaScript writes a lone surrogate as an escape, and DuckDB can't read a file that has such JSON. So it becomes
 * U+FFFD, as it does in a string. A function or a symbol has no JSON.
 */
function storableJson(value: unknown): string | undefined {
  const json: string | undefined = toJson(value);
  if (!json?.includes("\\ud")) return json;
  return json.replace(/\\\\|\\ud[89a-f]../g, (escaped) => (escaped === "\\\\" ? escaped : "\ufffd"));
}

function withoutMinusZero(integer: number): number {
  return integer === 0 ? 0 : integer;
}

function toDecimal(text: string, precision: number, scale: number): bigint | undefined {
  const [, whole, fraction = ""] = /^(-?\d+)(?:\.(\d+))?$/.exec(text) ?? [];
  if (whole === undefined || /[1-9]/.test(fraction.slice(scale))) return undefined;
  const units = BigInt(whole + fraction.padEnd(scale, "0").slice(0, scale));
  const limit = 10n ** BigInt(precision);
  return units < limit && units > -limit ? units : undefined;
}

/** JSON as Continuum writes it: a time as ISO 8601, and a bigint as a string. */
export function toJson(value: unknown, indent?: number): string {
  // A replacer is called for every value, so a flat row that has no bigint goes without.
  const isPlain = typeof value === "object" && value !== null && Object.values(value).every(needsNoReplacer);
  return JSON.stringify(value, isPlain ? undefined : bigintAsText, indent);
}

function needsNoReplacer(value: unknown): boolean {
  return typeof value === "object" ? value === null || value instanceof Date : typeof value !== "bigint";
}

function bigintAsText(_key: string, value: unknown): unknown {
  return typeof value === "bigint" ? String(value) : value;
}

/** Makes the function that turns a row of DuckDB's values, in the schema's order, into an object. */
export function rowReader(schema: Schema): (values: readonly DuckDBValue[]) => Row {
  const readers = Object.entries(schema).map(([name, type]) => ({ name, read: valueReader(type, name) }));
  return (values) => {
    const row: Row = {};
    for (const [at, { name, read }] of readers.entries()) row[name] = read(values[at] ?? null);
    return row;
  };
}
