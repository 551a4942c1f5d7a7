import { type DataType, type Schema, sameType, typeIn } from "../base/schema/data-type.ts";
import { ident, sqlType } from "./text.ts";

// Files keep the columns that they were written with. These functions read them as the columns that are wanted now.

/** A value as another type, or null where that would change it. */
export function convertExactly(value: string, from: DataType, to: DataType): string {
  if (sameType(from, to)) return value;
  if (from.kind === "struct" && to.kind === "struct") {
    const fields = conform(from.fields, to.fields, (name) => `(${value}).${ident(name)}`);
    return `CASE WHEN ${value} IS NOT NULL THEN struct_pack(${fields.map(([name, field]) => `${ident(name)} := ${field}`)}) END`;
  }
  if (to.kind === "string") return from.kind === "timestamp" ? isoText(value) : `(${value})::VARCHAR`;
  const cast = `TRY_CAST(${value} AS ${sqlType(to)})`;
  return `CASE WHEN TRY_CAST(${cast} AS ${sqlType(from)}) = ${value} THEN ${cast} END`;
}

/** A timestamp as ISO 8601 text in UTC, to the millisecond. */
export function isoText(timestamp: string): string {
  return `strftime(make_timestamp(epoch_us(${timestamp})), '%Y-%m-%dT%H:%M:%S.%gZ')`;
}

/** Each wanted column, from rows stored with other columns. One that they lack is null. */
function conform(stored: Schema, wanted: Schema, column: (name: string) => string = ident): [string, string][] {
  return Object.entries(wanted).map(([name, type]) => {
    const from = typeIn(stored, name);
    return [name, from ? convertExactly(column(name), from, type) : `NULL::${sqlType(type)}`];
  });
}

/** The same, as the items of a SELECT. */
export function conformed(stored: Schema, wanted: Schema): string[] {
  return conform(stored, wanted).map(([name, value]) => `${value} AS ${ident(name)}`);
}
