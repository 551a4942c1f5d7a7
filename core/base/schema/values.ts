import {
  DuckDBDecimalValue,
  DuckDBListValue,
  DuckDBStructValue,
  DuckDBTimestampTZValue,
  type DuckDBValue,
} from "@duckdb/node-api";
import { invalid } from "../errors.ts";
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
      return (value) => {
        if (Number.isSafeInteger(Number(value))) return Number(value);
        throw invalid(
          `Column "${name}" is an int, and ${value} is past 2^53, where a number would be rounded.`,
          "Make it a bigint: declare t.bigint(), or use .toBigint() before the arithmetic or sum.",
        );
      };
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

/** An integer past 2^53 comes as text, as a bigint does in JSON, since a number would round it. */
function parseJsonExactly(json: string): unknown {
  const exact = (token: string): string =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token;
  return JSON.parse(/\d{16}/.test(json) ? json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|[-\d][-+.\deE]*/g, exact) : json);
}

/** DuckDB's value for one that a user gave. It throws, naming the column, unless the value fits exactly. */
export function toDuckValue(value: unknown, type: DataType, name: string): DuckDBValue {
  if (value === null || value === undefined) {
    if (type.nullable || (type.kind === "json" && value === null)) return null;
    throw invalid(`Column "${name}" has no value.`, "Give it one, or declare it .nullable().");
  }
  const converted = convert(value, type, name);
  if (converted !== undefined) return converted;
  const shown = typeof value === "string" ? JSON.stringify(value.slice(0, 80)) : String(value).slice(0, 80);
  throw invalid(`Column "${name}" is ${describeType(type)}, and ${shown} is not.`, "Give it a value of that type.");
}

export function toDuckStruct(row: unknown, schema: Schema, prefix = ""): DuckDBStructValue {
  if (typeof row !== "object" || row === null || Array.isArray(row) || row instanceof Promise) {
    const given = row instanceof Promise ? "a promise" : Array.isArray(row) ? "an array" : String(row);
    throw invalid(`A row must be an object, and ${given} was given.`, "Return the row itself, without awaiting.");
  }
  const field = (name: string): unknown =>
    name in Object.prototype && !Object.hasOwn(row, name) ? undefined : (row as Row)[name];
  return new DuckDBStructValue(mapValues(schema, (type, name) => toDuckValue(field(name), type, prefix + name)));
}

function convert(value: unknown, type: DataType, name: string): DuckDBValue | undefined {
  switch (type.kind) {
    case "string":
      return typeof value === "string" ? value : undefined;
    case "boolean":
      return typeof value === "boolean" ? value : undefined;
    case "float":
      return typeof value === "number" ? value : undefined;
    case "int":
      return (typeof value === "number" || typeof value === "bigint") && Number.isSafeInteger(Number(value))
        ? BigInt(value)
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
      return valid ? new DuckDBTimestampTZValue(BigInt(Math.floor(ms)) * 1000n) : undefined;
    }
    case "json":
      return toJson(value);
    case "list":
      return Array.isArray(value)
        ? new DuckDBListValue(value.map((item) => toDuckValue(item, type.item, name)))
        : undefined;
    case "struct":
      return toDuckStruct(value, type.fields, `${name}.`);
  }
}

function toDecimal(text: string, precision: number, scale: number): DuckDBDecimalValue | undefined {
  const [, whole, fraction = ""] = /^(-?\d+)(?:\.(\d+))?$/.exec(text) ?? [];
  if (whole === undefined || /[1-9]/.test(fraction.slice(scale))) return undefined;
  const units = BigInt(whole + fraction.padEnd(scale, "0").slice(0, scale));
  const limit = 10n ** BigInt(precision);
  return units < limit && units > -limit ? new DuckDBDecimalValue(units, precision, scale) : undefined;
}

/** JSON as Continuum writes it: a time as ISO 8601, and a bigint as a string. */
export function toJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, (_, inner: unknown) => (typeof inner === "bigint" ? String(inner) : inner), indent);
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
