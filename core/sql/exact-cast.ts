import { type DataType, mapValues } from "../base/schema/data-type.ts";
import { scaleOf } from "../plan/expressions/widening.ts";
import { bind, ident, sqlType } from "./text.ts";

/**
 * Gives the result of a `sql` template its declared type. DuckDB's own cast would make 2 of 1.6; this one fails, as
 * that one does for "oops". We don't know the value's type, so the SQL asks with `typeof`, which DuckDB resolves
 * as it plans.
 */
export function exactCast(value: string, type: DataType): string {
  const cast = (of: string): string => `CAST(${of} AS ${sqlType(type)})`;
  if (!canRound(type)) return cast(value);
  const refusal = cast("'it would be rounded: ' || _given::VARCHAR");
  const checked = bind(
    "_given",
    value,
    `CASE WHEN ${isRounded("_given", type)} THEN ${refusal} ELSE ${cast("_given")} END`,
  );
  // DuckDB allows no unnest inside a CASE.
  if (type.kind === "list" || type.kind === "struct" || /\bunnest\b/i.test(value)) return checked;
  const scaleGiven = `TRY_CAST(regexp_extract(typeof(${value}), '^DECIMAL.*,([0-9]+)', 1) AS INTEGER)`;
  return `CASE WHEN typeof(${value}) LIKE '%INT%' OR ${scaleGiven} <= ${scaleOf(type)} THEN ${cast(value)} ELSE ${checked} END`;
}

function canRound(type: DataType): boolean {
  if (type.kind === "list") return canRound(type.item);
  if (type.kind === "struct") return Object.values(type.fields).some(canRound);
  return type.kind === "int" || type.kind === "bigint" || type.kind === "decimal";
}

/** Whether casting a value to a type would round any number in it. */
function isRounded(value: string, type: DataType): string {
  const text = isTextRounded(`CAST(${value} AS ${sqlType(withNumbersAsText(type))})`, type, 0);
  if (type.kind === "list" || type.kind === "struct") return text;
  // Most floats come back as they were, and then need not be printed.
  const isKept = `TRY_CAST(TRY_CAST(${value} AS ${sqlType(type)}) AS DOUBLE) = TRY_CAST(${value} AS DOUBLE)`;
  return `CASE WHEN typeof(${value}) = 'DOUBLE' AND ${isKept} THEN false ELSE ${text} END`;
}

function withNumbersAsText(type: DataType): DataType {
  if (type.kind === "list") return { ...type, item: withNumbersAsText(type.item) };
  if (type.kind === "struct") return { ...type, fields: mapValues(type.fields, withNumbersAsText) };
  return canRound(type) ? { kind: "string", nullable: true } : type;
}

/** Whether any number in a value, each given as text, has more decimal places than its type. */
function isTextRounded(text: string, type: DataType, depth: number): string {
  if (type.kind === "list") {
    const item = `_item${depth}`;
    return `len(list_filter(${text}, lambda ${item}: ${isTextRounded(item, type.item, depth + 1)})) > 0`;
  }
  if (type.kind === "struct") {
    const fields = Object.entries(type.fields).filter(([, field]) => canRound(field));
    return `(${fields.map(([name, field]) => isTextRounded(`(${text}).${ident(name)}`, field, depth)).join(" OR ")})`;
  }
  const changes = `TRY_CAST(${text} AS ${sqlType(type)})::VARCHAR::DOUBLE <> TRY_CAST(${text} AS DOUBLE)`;
  return `CASE WHEN contains(${text}, 'e') OR contains(${text}, 'E') THEN ${changes}
    WHEN contains(${text}, '.') THEN regexp_matches(${text}, '[.][0-9]{${scaleOf(type)},}[1-9]') END`;
}
