import type { DataType, Schema } from "../schema/data-type.ts";
import { checkedValues, parseJsonExactly, type Row, safeInt } from "../schema/values.ts";
import { decimalText, type Value } from "./values.ts";

// A user's function or sink must not be able to tell whether its rows were computed in memory or in DuckDB.

/** Makes the function that turns live values into a new object: the one that `rowReader` gives for DuckDB's values. */
export function userRowReader(columns: Schema): (values: readonly Value[]) => Row {
  return structReader(columns, "");
}

function structReader(schema: Schema, prefix: string): (values: readonly Value[]) => Row {
  const fields = Object.entries(schema).map(([name, type], at) => ({
    name,
    at,
    read: nonNullReader(type, prefix + name),
  }));
  return (values) => {
    const row: Row = {};
    for (const { name, at, read } of fields) {
      const value = values[at] ?? null;
      row[name] = value === null ? null : read(value);
    }
    return row;
  };
}

function nonNullReader(type: DataType, name: string): (value: Value) => unknown {
  switch (type.kind) {
    case "int":
      return (value) => safeInt(value as number, name);
    case "timestamp":
      return (value) => new Date(value as number);
    case "decimal":
      return (value) => decimalText(value as bigint, type.scale);
    case "json":
      return (value) => parseJsonExactly(value as string);
    case "list": {
      const read = nonNullReader(type.item, name);
      return (value) => (value as Value[]).map((item) => (item === null ? null : read(item)));
    }
    case "struct":
      return structReader(type.fields, `${name}.`) as (value: Value) => Row;
    case "string":
    case "bigint":
    case "float":
    case "boolean":
      return (value) => value;
  }
}

/** Makes the function that checks a user's row as `toDuckStruct` does, and gives the values that DuckDB would hold. */
export function liveValuesWriter(columns: Schema): (row: unknown) => Value[] {
  return (row) => mendText(checkedValues(row, columns));
}

const anySurrogate = /[\ud800-\udfff]/;

/** DuckDB holds text as UTF-8, in which a lone surrogate becomes U+FFFD. The arrays are new, so they are changed in place. */
function mendText(values: Value[]): Value[] {
  for (let at = 0; at < values.length; at++) {
    const value = values[at];
    if (typeof value === "string" && anySurrogate.test(value)) values[at] = value.replace(/\p{Surrogate}/gu, "\ufffd");
    else if (Array.isArray(value)) mendText(value);
  }
  return values;
}
