import type { Value } from "../../../base/live/values.ts";
import type { DataType } from "../../../base/schema/data-type.ts";
import { valueReader } from "../../../sql/live-decode/readers.ts";
import type { Scanner } from "../../../sql/live-decode/scanner.ts";
import type { ParquetChunk } from "../../parquet/chunks.ts";
import { isFlat } from "../../parquet/segment-scalars.ts";
import { IntColumn, TimeColumn } from "./number-columns.ts";
import { TextColumn } from "./text-column.ts";
import { NestedColumn, ScalarColumn } from "./value-columns.ts";

/**
 * One column's values for a group of messages, by row, so that a row which turns out to be doubtful can be taken back. The
 * commonest types are held in typed arrays, and go there from a message's bytes with no JavaScript value in between.
 */
export interface StagedColumn {
  /** Begins a group, with every row null. */
  begin(rows: number): void;
  set(row: number, value: Value): void;
  /** Only a string column has this. It takes text that is among the messages as it is. */
  setText?(row: number, start: number, length: number): void;
  /** Takes the JSON value that the scanner is at, as the live decoder does, and says whether it is other than null. */
  read(scanner: Scanner, row: number): boolean;
  /** For a column of whole numbers: each row's, with NaN for a null. */
  numbersOf?(rows: number): Float64Array;
  /** One for each of its leaves. They last until the next group begins. `messages` has the values that were read. */
  chunks(rows: number, messages: DataView): ParquetChunk[];
}

/** `name` is that of the field that holds the column's value. */
export function stagedColumn(type: DataType, name: string): StagedColumn {
  const reader = valueReader(type, name);
  if (type.kind === "int") return new IntColumn(reader);
  if (type.kind === "timestamp") return new TimeColumn(reader, type);
  if (type.kind === "string") return new TextColumn(reader);
  return isFlat(type) ? new ScalarColumn(reader, type) : new NestedColumn(reader, type);
}
