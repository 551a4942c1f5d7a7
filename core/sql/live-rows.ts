import type { LiveRow, SignedRow, Value } from "../base/live/values.ts";
import { withSignOf } from "../base/live/values.ts";
import type { DataType, Schema } from "../base/schema/data-type.ts";
import type { Session } from "./session.ts";
import { ident, type Relation } from "./text.ts";

// Rows go from DuckDB to the live path as JSON arrays. One parse of a row is quicker than a call into DuckDB for each of
// its values, and the same text can wait in a file until its row is wanted.

/** SQL for a value in a form that JSON holds exactly. `valueParser` reads it back. */
export function exactJsonSql(value: string, type: DataType, depth = 0): string {
  switch (type.kind) {
    case "string":
    case "int":
    case "boolean":
      return value;
    case "bigint":
    case "decimal":
    case "json":
      return `(${value})::VARCHAR`;
    case "float":
      // DuckDB's own cast to text is wrong for a few powers of two, such as 2^81.
      return `to_json(${value})::VARCHAR`;
    case "timestamp":
      return `epoch_us(${value}) // 1000`;
    case "list":
      return `list_transform(${value}, lambda _w${depth}: ${exactJsonSql(`_w${depth}`, type.item, depth + 1)})`;
    case "struct": {
      const fields = Object.entries(type.fields).map(([name, field]) =>
        exactJsonSql(`(${value}).${ident(name)}`, field, depth),
      );
      return `CASE WHEN ${value} IS NOT NULL THEN json_array(${fields}) END`;
    }
  }
}

/** The same form, from a value in memory. */
export function exactJson(value: Value, type: DataType): unknown {
  if (value === null) return null;
  if (type.kind === "list") return (value as readonly Value[]).map((item) => exactJson(item, type.item));
  if (type.kind === "struct")
    return Object.values(type.fields).map((field, at) => exactJson((value as readonly Value[])[at] ?? null, field));
  if (type.kind === "float") return Object.is(value, -0) ? "-0" : String(value);
  return typeof value === "bigint" ? String(value) : value;
}

export function valueParser(type: DataType): (json: unknown) => Value {
  const parse = nonNullParser(type);
  return (json) => (json === null ? null : parse(json));
}

function nonNullParser(type: DataType): (json: unknown) => Value {
  switch (type.kind) {
    case "string":
    case "int":
    case "boolean":
    case "json":
    case "timestamp":
      return (json) => json as Value;
    case "bigint":
    case "decimal":
      return (json) => BigInt((json as string).replace(".", ""));
    case "float":
      return (json) => Number(json);
    case "list": {
      const parseItem = valueParser(type.item);
      return (json) => (json as unknown[]).map(parseItem);
    }
    case "struct":
      return valuesParser(Object.values(type.fields));
  }
}

/** Reads the first items of a JSON array, one for each type. */
export function valuesParser(types: readonly DataType[]): (json: unknown) => Value[] {
  const parsers = types.map(valueParser);
  return (json) => parsers.map((parse, at) => parse((json as unknown[])[at]));
}

/** SQL for a whole row as text: its columns, its time and its id, and then any `more` values. */
export function rowTextSql(columns: Schema, more: readonly string[] = []): string {
  const values = Object.entries(columns).map(([name, type]) => exactJsonSql(ident(name), type));
  return `json_array(${[...values, "_time // 1000", "_id", ...more]})::VARCHAR`;
}

/** Reads the array that `rowTextSql` wrote. */
export function rowParser(columns: Schema): (json: readonly unknown[]) => LiveRow {
  const types = Object.values(columns);
  const parse = valuesParser(types);
  return (json) => ({ values: parse(json), time: json[types.length] as number, id: json[types.length + 1] as string });
}

/** Brings a relation's rows into memory, with one statement. `sign` is SQL, such as the name of a column. */
export async function readSignedRows(
  sql: Session,
  columns: Schema,
  rows: Relation,
  sign = "_sign",
): Promise<SignedRow[]> {
  const parse = signedRowParser(columns);
  const texts = await sql.rows(`SELECT ${rowTextSql(columns, [sign])} FROM ${rows}`);
  return texts.map(([text]) => parse(JSON.parse(text as string)));
}

/** Reads the array of a row that has its sign as one more value. */
export function signedRowParser(columns: Schema): (json: readonly unknown[]) => SignedRow {
  const parse = rowParser(columns);
  return (json) => withSignOf(parse(json), json.at(-1) as 1 | -1);
}
