import type { DataType, Schema } from "../base/schema/data-type.ts";
import { typeIn } from "../base/schema/data-type.ts";
import { allTime, type Ranges } from "../base/time/ranges.ts";

/** Something that can follow FROM: a table's name, or a query in brackets. */
export type Relation = string;

export function ident(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** A NUL would end the statement, so it is spliced in as a character. */
export function quote(text: string): string {
  const quoted = `'${text.replaceAll("'", "''")}'`;
  return text.includes("\0") ? `(${quoted.replaceAll("\0", "' || chr(0) || '")})` : quoted;
}

export function sqlType(type: DataType): string {
  switch (type.kind) {
    case "string":
      return "VARCHAR";
    case "int":
    case "bigint":
      return "BIGINT";
    case "float":
      return "DOUBLE";
    case "decimal":
      return `DECIMAL(${type.precision}, ${type.scale})`;
    case "boolean":
      return "BOOLEAN";
    case "timestamp":
      return "TIMESTAMPTZ";
    case "json":
      return "JSON";
    case "list":
      return `${sqlType(type.item)}[]`;
    case "struct":
      return `STRUCT(${Object.entries(type.fields).map(([name, field]) => `${ident(name)} ${sqlType(field)}`)})`;
  }
}

/** Names a value within an expression, so that its text is not repeated at each use. */
export function bind(name: string, value: string, body: string): string {
  return `list_transform([${value}], lambda ${name}: ${body})[1]`;
}

export function names(schema: Schema, prefix = ""): string[] {
  return Object.keys(schema).map((name) => prefix + ident(name));
}

export function structOf(schema: Schema, prefix = ""): string {
  return `struct_pack(${Object.keys(schema).map((name) => `${ident(name)} := ${prefix}${ident(name)}`)})`;
}

/** In SQL, event time is `_time`: a BIGINT of microseconds, always a whole number of milliseconds. */
export function micros(ms: number): string {
  return `(${BigInt(ms) * 1000n})::BIGINT`;
}

export function timestampOf(ms: number): string {
  return `make_timestamptz(${micros(ms)})`;
}

/**
 * A condition that a column is in some ranges, as a binary search. The outer bounds are stated on their own as well,
 * since only they let DuckDB skip row groups.
 */
export function inRanges(column: string, ranges: Ranges, bound: (value: number) => string = micros): string {
  const between = (from: number, to: number): string =>
    [
      ...(from === allTime.from ? [] : [`${column} >= ${bound(from)}`]),
      ...(to === allTime.to ? [] : [`${column} < ${bound(to)}`]),
    ].join(" AND ") || "true";
  const search = (set: Ranges): string => {
    const half = Math.floor(set.length / 2);
    const middle = set[half];
    if (!middle) return "false";
    if (set.length === 1) return between(middle.from, middle.to);
    return `CASE WHEN ${column} < ${bound(middle.from)} THEN ${search(set.slice(0, half))} ELSE ${search(set.slice(half))} END`;
  };
  const first = ranges[0];
  const last = ranges.at(-1);
  if (!first || !last || first === last) return `(${search(ranges)})`;
  return `(${between(first.from, last.to)} AND ${search(ranges)})`;
}

/** The rows whose event time is in some ranges. */
export function during(relation: Relation, ranges: Ranges): Relation {
  return `(FROM ${relation} WHERE ${inRanges("_time", ranges)})`;
}

export function unionAll(relations: readonly Relation[]): Relation {
  return `(${relations.map((relation) => `FROM ${relation}`).join(" UNION ALL BY NAME ")})`;
}

/** No rows, with a step's columns. */
export function emptyRows(schema: Schema): Relation {
  const columns = Object.entries(schema).map(([name, type]) => `NULL::${sqlType(type)} AS ${ident(name)}`);
  return `(SELECT ${[...columns, "NULL::BIGINT AS _time", "NULL::VARCHAR AS _id"]} LIMIT 0)`;
}

/** Reads exactly these files. By default DuckDB takes paths as patterns, and a folder `a=b` overrides column `a`. */
export function parquet(paths: readonly string[]): Relation {
  return `read_parquet(${filePaths(paths)}, hive_partitioning = false)`;
}

/** A list of paths, for a function that would take them as patterns. */
export function filePaths(paths: readonly string[]): string {
  return `[${paths.map(patternOf).map(quote)}]`;
}

/** The pattern that matches only this path. */
export function patternOf(path: string): string {
  return path.replace(/[*?[]/g, "[$&]");
}

/** A number as text that sorts as the number does: a letter for its length, then its digits. */
export function sortable(number: string): string {
  return `${lengthLetter(number)} || (${number})`;
}

export function lengthLetter(number: string): string {
  return `chr(96 + strlen((${number})::VARCHAR)::INTEGER)`;
}

/** A group's key as text, different for any two groups. */
export function keyText(columns: Schema, keys: readonly string[]): string {
  const values = keys.map((key) => {
    const kind = typeIn(columns, key)?.kind;
    if (kind === "timestamp") return `epoch_us(${ident(key)}) // 1000`;
    // Zero and minus zero are one group.
    if (kind === "float") return `${ident(key)} + 0.0`;
    // JSON would round a decimal.
    return kind === "decimal" || kind === "struct" || kind === "list" ? `${ident(key)}::VARCHAR` : ident(key);
  });
  return `json_array(${values})::VARCHAR`;
}

export function partitionBy(keys: readonly string[]): string {
  return keys.length === 0 ? "" : `PARTITION BY ${keys.map(ident)}`;
}
