import type { DataType, TimestampOptions } from "../../base/schema/data-type.ts";
import type { Relation } from "../../sql/text.ts";

/** A named value in each of a file's records, as SQL over a slice of them. */
export interface FileField {
  readonly name: string;
  /** The value, in any SQL type that `to_json` writes as it should appear in a message. */
  readonly value: string;
  /** The same value as text. */
  readonly text: string;
  /** A `cell` is text that may stand for any type. A `typed` value is known not to be text. */
  readonly kind: "cell" | "json" | "text" | "typed";
  /** The file's own type for it, where the JSON doesn't show that. */
  readonly declared?: DataType | undefined;
}

/** A column that a file has, and whose values can't be got at. `problem` and `remedy` have no full stop. */
export interface Unreadable {
  readonly name: string;
  readonly problem: string;
  readonly remedy: string;
}

export function leftOut({ name, problem }: Unreadable): string {
  return `Column "${name}" was left out, since it can't be read: ${problem}.`;
}

/** A stream's event time, and what a header may call it. */
export interface TimeColumn {
  readonly names: readonly string[];
  readonly type: TimestampOptions;
}

/** A file's records inside DuckDB, whatever its format. */
export interface Records {
  readonly count: number;
  /** What `_line` counts, from 1. */
  readonly unit: "line" | "record";
  readonly fields: readonly FileField[];
  /** These are not among the fields. */
  readonly unreadable?: readonly Unreadable[];
  /** The records numbered `[from, to)`, in order, with that number as `_row`, and `_line`. */
  slice(from: number, to: number): Relation;
  /** For the records of several files, the file that has a `_line`, and its number there. */
  placeOf?(line: number): Place;
  /** For JSON, a record as it was written, and the same if it is an object. */
  readonly original?: { readonly text: string; readonly object: string };
  /** For CSV, SQL for why a row's cells can't be told apart (null if they can), and for that row as it was written. */
  readonly malformed?: { readonly reason: string; readonly text: string };
  readonly delimiter?: string;
  /** What was assumed in reading it. */
  readonly notes: readonly string[];
  /** For CSV whose quotes the user has not explained. It throws if a quoted cell seems to have swallowed rows. */
  readonly refuseStrayQuotes?: ((time: TimeColumn) => Promise<void>) | undefined;
}

export interface Place {
  readonly at: number;
  readonly file?: string;
}

export function placeIn(records: Records, line: number): Place {
  return records.placeOf?.(line) ?? { at: line };
}

export function describePlace(unit: string, { at, file }: Place): string {
  return file === undefined ? `${unit} ${at}` : `${unit} ${at} of ${file}`;
}

/** What is known of a file before any of its records is read. */
export type Fields = Pick<Records, "fields" | "unreadable" | "original">;

export function sliceOfTable(table: Relation): Records["slice"] {
  return (from, to) => `(SELECT rowid AS _row, * FROM ${table} WHERE rowid >= ${from} AND rowid < ${to})`;
}

/** A name without letter case, spacing or punctuation, so that `Order ID` and `orderId` compare equal. */
export function looseName(name: string): string {
  return name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, "");
}
