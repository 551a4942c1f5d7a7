import { type DataType, isNumeric } from "../../base/schema/data-type.ts";
import { ident, type Relation, sqlType } from "../../sql/text.ts";
import type { DiffPlan } from "./plan-diff.ts";

/** The other side of a diff, read as the job's columns. */
export interface OtherRows {
  /** What the user calls it. */
  readonly name: string;
  /** See `withOtherColumns`. */
  readonly rows: Relation;
  /** The job's columns that it has. */
  readonly found: readonly string[];
  /** Its own names for the rest of its columns. */
  readonly others: readonly string[];
  /** Whether its rows have `_time` already. */
  readonly hasTime: boolean;
  /** Whether its text has been through CSV, which can't keep every string as it was. */
  readonly isCsv: boolean;
  readonly notes: readonly string[];
}

/** SQL for one value of the other side. */
export interface Cell {
  /** It as the job's type, or null. */
  readonly value: string;
  /** It as text. This is null if there is no value, and is looked at only where `value` is null. */
  readonly text: string;
}

/** SQL for where a row is from, such as `old.csv, line ` and 7, and for why its cells can't be told apart. */
export interface RowSource {
  readonly source: string;
  readonly line: string;
  readonly malformed: string;
  /** Its `_time`, if it has one of its own. */
  readonly time?: string;
}

export const noText = "NULL::VARCHAR";

/** The column with the text of each value that doesn't fit its type. */
export function textColumn(plan: DiffPlan, name: string): string {
  return `_text${Object.keys(plan.columns).indexOf(name)}`;
}

/**
 * Some rows with each of the job's columns and its `textColumn`, and with `_source`, `_line` and `_malformed`. A column
 * that has no cell is null.
 */
export function withOtherColumns(
  plan: DiffPlan,
  rows: Relation,
  cells: ReadonlyMap<string, Cell>,
  { source, line, malformed, time }: RowSource,
): Relation {
  const columns = Object.entries(plan.columns).map(([name, type], at) => {
    const { value, text } = cells.get(name) ?? { value: `NULL::${sqlType(type)}`, text: noText };
    // A constant lets DuckDB answer for the whole column without reading a row.
    const unfit = text === noText ? text : `CASE WHEN _value${at} IS NULL THEN ${text} END`;
    return {
      inner: `${value} AS _value${at}`,
      outer: `_value${at} AS ${ident(name)}, ${unfit} AS ${textColumn(plan, name)}`,
    };
  });
  return `(SELECT ${columns.map(({ outer }) => outer)}, ${source} AS _source, (${line})::BIGINT AS _line,
    ${malformed} AS _malformed${time ? `, ${time} AS _time` : ""} FROM (SELECT *, ${columns.map(({ inner }) => inner)} FROM ${rows}))`;
}

/**
 * The number that some text stands for though it doesn't fit the column, or null. 12.504 is no decimal(10, 2), and
 * yet may be within the tolerance of one. Only a float can be NaN or infinite.
 */
export function numberIn(text: string, type: DataType): string {
  if (!isNumeric(type)) return "NULL::DOUBLE";
  const notFinite = type.kind === "float" ? "|nan|inf|infinity" : "";
  const isNumber = `regexp_full_match(${text}, '(?i)[-+]?(?:[0-9]+(?:[.][0-9]+)?(?:e[-+]?[0-9]{1,2})?${notFinite})')`;
  return `CASE WHEN ${isNumber} THEN TRY_CAST(${text} AS DOUBLE) END`;
}
