import { type DataType, isNumeric, type TimestampOptions } from "../../base/schema/data-type.ts";
import { decodeTimestamp } from "../../sql/decode/decode-timestamp.ts";
import { decodeValue, jsonField } from "../../sql/decode/decode-value.ts";
import { sqlType } from "../../sql/text.ts";
import type { Match } from "../import/match-columns.ts";
import { cellValue, isNullWord } from "../import/normalise.ts";
import { isAmbiguous } from "../import/number-formats.ts";
import { type Cell, noText } from "./other-rows.ts";
import type { DiffPlan } from "./plan-diff.ts";
import { inWindowZone } from "./window-dates.ts";

// Each of these gives a value only where `ingest` would give the same one, whatever else the file holds.

/** A cell of CSV. Unless a point is sure to begin a fraction, 1.234 is left in doubt. */
export function plainCell(plan: DiffPlan, match: Match, isPointSure: boolean): Cell {
  const { type } = match;
  const { text } = match.field;
  if (type.kind === "string") return { value: text, text: noText };
  const given = `CASE WHEN NOT ${isNullWord(text)} THEN ${text} END`;
  if (type.kind === "timestamp") return { value: plainTime(plan, match.name, text, type), text: given };
  if (isNumeric(type)) {
    const number = plainNumber(text, type);
    if (isPointSure) return { value: number, text: given };
    const unlessAmbiguous = `CASE WHEN NOT ${isAmbiguous(text)} THEN ${number} END`;
    // The question mark keeps it from passing for a number that merely doesn't fit.
    return { value: unlessAmbiguous, text: `CASE WHEN ${isAmbiguous(text)} THEN '?' ELSE ${given} END` };
  }
  const decoded = jsonField(`to_json(${cellValue(match, undefined)})`);
  return { value: decodeValue(type, decoded), text: decoded.text };
}

/**
 * DuckDB takes several times as long to parse, write and read a decimal of over this many digits, whatever its value. So
 * a decimal is kept at this size until it is compared, and the statement fails at one that needs more.
 */
const shortDecimalDigits = 18;
/** An integer of this many digits is sure to be an `int`. */
const safeIntDigits = 15;

function plainNumber(text: string, type: DataType): string {
  const any = decodeValue(type, { text, json: `to_json(${text})` });
  if (type.kind === "int") {
    const cast = `TRY_CAST(${text} AS BIGINT)`;
    return `CASE WHEN strlen(${text}) <= ${safeIntDigits} AND ${cast}::VARCHAR = ${text} THEN ${cast} ELSE ${any} END`;
  }
  if (type.kind !== "decimal" || type.scale >= shortDecimalDigits) return any;
  const short = { ...type, precision: Math.min(type.precision, shortDecimalDigits) };
  const isShort = `regexp_full_match(${text}, '-?[0-9]{1,${Math.max(short.precision - type.scale, 1)}}(?:[.][0-9]{0,${type.scale}})?')`;
  return `CASE WHEN ${isShort} THEN TRY_CAST(${text} AS ${sqlType(short)}) ELSE (${any})::${sqlType(short)} END`;
}

/** Whether a time has one of the commonest spellings in UTC. A pattern would take longer than parsing it does. */
function looksLikeUtc(text: string): string {
  const byLength = `CASE strlen(${text}) WHEN 10 THEN ${text} LIKE '____-__-__' WHEN 19 THEN ${text} LIKE '____-__-_____:__:__'
    WHEN 20 THEN ends_with(${text}, 'Z') WHEN 24 THEN ends_with(${text}, 'Z') AND ${text}[20] = '.'
    WHEN 22 THEN ends_with(${text}, '+00') WHEN 25 THEN ends_with(${text}, '+00:00') END`;
  // DuckDB's cast takes hour 24, and any year.
  return `${byLength} AND ${text} >= '1970-' AND ${text} < '3' AND ${text} LIKE '____-%' AND NOT (contains(${text}, ' 24') OR contains(${text}, 'T24'))`;
}

export function plainTime(plan: DiffPlan, name: string, text: string, options: TimestampOptions): string {
  // Such digits could be a date and an hour, which only the rest of the file can settle.
  const isDoubtful = `regexp_full_match(${text}, '(?:19|20)[0-9]{8,10}')`;
  const any = `CASE WHEN NOT ${isDoubtful} THEN ${decodeTimestamp(text, options)} END`;
  const quick = `CASE WHEN ${looksLikeUtc(text)} THEN make_timestamptz(epoch_us(TRY_CAST(${text} AS TIMESTAMP))) ELSE ${any} END`;
  return inWindowZone(plan, name, options.format || options.zone ? any : quick, text);
}

/** A number of the SQL type `from` as a numeric column's, if that holds it exactly. */
export function numberCell(value: string, from: string, to: DataType): Cell {
  if (from.replace(" ", "") === sqlType(to).replace(" ", "") && to.kind !== "int") return { value, text: noText };
  const text = `${value}::VARCHAR`;
  // Casting a long decimal doesn't always give the nearest float.
  if (to.kind === "float") return { value: `${from.startsWith("DECIMAL") ? text : value}::DOUBLE`, text: noText };
  const cast = `TRY_CAST(${value} AS ${sqlType(to)})`;
  const isSafe =
    to.kind === "int" ? ` AND ${cast} BETWEEN -${Number.MAX_SAFE_INTEGER} AND ${Number.MAX_SAFE_INTEGER}` : "";
  return { value: `CASE WHEN TRY_CAST(${cast} AS ${from}) = ${value}${isSafe} THEN ${cast} END`, text };
}
