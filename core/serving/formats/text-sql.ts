import { type DataType, isScalar, type Schema } from "../../base/schema/data-type.ts";
import { isoText } from "../../sql/convert.ts";
import { ident, quote } from "../../sql/text.ts";

// A row's text in SQL, spelt as JavaScript spells it. `jsonSql` gives the same values, but writes the float 1 as 1.0.

/** A JSON column keeps its numbers and the order of its keys as they were sent, and only JavaScript respells those. */
export function hasTextSql(type: DataType): boolean {
  if (type.kind === "list") return hasTextSql(type.item);
  return type.kind === "struct" ? Object.values(type.fields).every(hasTextSql) : type.kind !== "json";
}

/** A row as a JSON object. */
export function jsonRowSql(columns: Schema): string {
  return objectSql(columns, ident, 0);
}

/** A row as a line of CSV, without its end. A null is an empty field, and empty text is a quoted one. */
export function csvRowSql(columns: Schema, formulaGuard: boolean): string {
  const fields = Object.entries(columns).map(([name, type]) => {
    const value = ident(name);
    if (type.kind === "string") return csvField(formulaGuard ? guarded(value) : value);
    return isScalar(type) ? scalarTextSql(value, type) : csvField(jsonOrNull(value, type, 0));
  });
  return `concat(${fields.join(", ',', ")})`;
}

/** A value that has nothing within it, as plain text. */
export function scalarTextSql(value: string, type: DataType): string {
  if (type.kind === "timestamp") return isoText(value);
  if (type.kind === "float") {
    return `CASE WHEN isfinite(${value}) THEN ${finiteText(value)} WHEN isnan(${value}) THEN 'NaN'
      WHEN ${value} > 0 THEN 'Infinity' WHEN ${value} < 0 THEN '-Infinity' END`;
  }
  // DuckDB writes no zero before the point if the type has no digits there.
  const lacksZero = type.kind === "decimal" && type.precision === type.scale;
  return lacksZero ? `replace(${value}::VARCHAR, '.', '0.')` : `${value}::VARCHAR`;
}

/** DuckDB's JSON has the digits that JavaScript has, but it adds ".0", leaves out an exponent's plus, and keeps -0. */
function finiteText(value: string): string {
  const json = `to_json(${value})::VARCHAR`;
  return `CASE WHEN ${value} = 0 THEN '0' WHEN abs(${value}) >= 1e21 THEN replace(${json}, 'e', 'e+')
    WHEN ${value} = trunc(${value}) THEN replace(${json}, '.0', '') ELSE ${json} END`;
}

function objectSql(fields: Schema, memberOf: (name: string) => string, depth: number): string {
  const members = Object.entries(fields).flatMap(([name, type], at) => [
    quote(`${at === 0 ? "" : ","}${JSON.stringify(name)}:`),
    `coalesce(${jsonOrNull(memberOf(name), type, depth)}, 'null')`,
  ]);
  return `concat(${["'{'", ...members, "'}'"]})`;
}

function jsonOrNull(value: string, type: DataType, depth: number): string {
  switch (type.kind) {
    case "string":
    case "json":
      return `to_json(${value})::VARCHAR`;
    case "int":
    case "boolean":
      return scalarTextSql(value, type);
    case "float":
      return `CASE WHEN isfinite(${value}) THEN ${finiteText(value)} END`;
    case "bigint":
    case "decimal":
    case "timestamp":
      return `'"' || ${scalarTextSql(value, type)} || '"'`;
    case "list": {
      const item = `coalesce(${jsonOrNull(`_v${depth}`, type.item, depth + 1)}, 'null')`;
      return `'[' || array_to_string(list_transform(${value}, lambda _v${depth}: ${item}), ',') || ']'`;
    }
    case "struct": {
      const object = objectSql(type.fields, (name) => `struct_extract(${value}, ${quote(name)})`, depth);
      return `CASE WHEN ${value} IS NOT NULL THEN ${object} END`;
    }
  }
}

/** Puts an apostrophe before text that a spreadsheet would run. A plain negative number is no formula. */
function guarded(text: string): string {
  return String.raw`CASE WHEN NOT regexp_matches(${text}, '^[=+\-@\t\r]') OR regexp_full_match(${text}, '-\d+(\.\d+)?')
    THEN ${text} ELSE '''' || ${text} END`;
}

/** Semicolons and tabs are quoted too, since some spreadsheets would start a new cell at one. */
function csvField(text: string): string {
  return String.raw`CASE WHEN ${text} = '' OR regexp_matches(${text}, '[",;\t\r\n]')
    THEN '"' || replace(${text}, '"', '""') || '"' ELSE ${text} END`;
}
