import { decimalText, type Value } from "../../../base/live/values.ts";
import type { DataType, TimestampOptions } from "../../../base/schema/data-type.ts";
import { timestampRange } from "../../../base/time/instant.ts";
import { quote } from "../../../sql/live-decode/ascii.ts";
import { shortDecimalTaker } from "../../../sql/live-decode/decimal.ts";
import type { ValueReader } from "../../../sql/live-decode/fields.ts";
import { isoMillis } from "../../../sql/live-decode/iso-time.ts";
import { valueReader } from "../../../sql/live-decode/readers.ts";
import type { Scanner } from "../../../sql/live-decode/scanner.ts";
import type { ParquetChunk } from "../../parquet/chunks.ts";
import { Levels } from "../../parquet/levels.ts";
import { int64Chunk, optionalChunk } from "../../parquet/optional-chunk.ts";
import { PageWriter } from "../../parquet/page-writer.ts";
import { PlainColumn } from "../../parquet/plain-column.ts";
import { layoutOf } from "../../parquet/row-layout.ts";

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
  if (type.kind === "decimal") return new DecimalColumn(reader, type, name);
  if (type.kind === "int") return new IntColumn(reader);
  if (type.kind === "timestamp" && !type.format) return new TimeColumn(reader, type);
  return type.kind === "string" ? new TextColumn(reader) : new ValueColumn(reader, type);
}

const firstCapacity = 256;

/** Whole numbers, with NaN for a null. */
abstract class NumberColumn {
  protected numbers = new Float64Array(0);
  private readonly reader: ValueReader;
  private readonly page = new PlainColumn(firstCapacity);

  constructor(reader: ValueReader) {
    this.reader = reader;
  }

  begin(rows: number): void {
    if (rows > this.numbers.length) this.numbers = new Float64Array(rows);
    this.numbers.fill(Number.NaN, 0, rows);
  }

  set(row: number, value: Value): void {
    this.numbers[row] = (value as number | null) ?? Number.NaN;
  }

  numbersOf(rows: number): Float64Array {
    return this.numbers.subarray(0, rows);
  }

  chunks(rows: number): ParquetChunk[] {
    this.page.clear();
    return [int64Chunk(this.numbersOf(rows), this.page)];
  }

  protected readAnySpelling(scanner: Scanner, row: number): boolean {
    const value = this.reader(scanner);
    this.set(row, value);
    return value !== null;
  }
}

class IntColumn extends NumberColumn implements StagedColumn {
  read(scanner: Scanner, row: number): boolean {
    const value = scanner.takeSmallInteger();
    if (value < 0) return this.readAnySpelling(scanner, row);
    this.numbers[row] = value;
    return true;
  }
}

class TimeColumn extends NumberColumn implements StagedColumn {
  private readonly zone: string | undefined;
  /** The length of the last value. If the next has a time of the same length, that is all of it, and it needs no scan. */
  private length = 0;

  constructor(reader: ValueReader, { zone }: TimestampOptions) {
    super(reader);
    this.zone = zone;
  }

  read(scanner: Scanner, row: number): boolean {
    const { view, at } = scanner;
    const last = at + this.length - 1;
    if (last > at && last < scanner.end && view.getUint8(at) === quote && view.getUint8(last) === quote) {
      const ms = isoMillis(view, at + 1, last, this.zone);
      if (ms >= timestampRange.from && ms < timestampRange.to) {
        this.numbers[row] = ms;
        scanner.at = last + 1;
        return true;
      }
    }
    const isPresent = this.readAnySpelling(scanner, row);
    this.length = scanner.at - at;
    return isPresent;
  }
}

/** In place of a length, these stand for a null, and for text that is not in its message as it is. */
const nullLength = -1;
const copiedLength = -2;

class TextColumn implements StagedColumn {
  /** Where each text is among the messages. */
  private starts = new Int32Array(0);
  private lengths = new Int32Array(0);
  private copies: string[] = [];
  private readonly reader: ValueReader;
  private readonly page = new PlainColumn(firstCapacity);

  constructor(reader: ValueReader) {
    this.reader = reader;
  }

  begin(rows: number): void {
    if (rows > this.lengths.length) {
      this.starts = new Int32Array(rows);
      this.lengths = new Int32Array(rows);
    }
    this.lengths.fill(nullLength, 0, rows);
  }

  set(row: number, value: Value): void {
    this.lengths[row] = value === null ? nullLength : copiedLength;
    if (value !== null) this.starts[row] = this.copies.push(value as string) - 1;
  }

  setText(row: number, start: number, length: number): void {
    this.starts[row] = start;
    this.lengths[row] = length;
  }

  read(scanner: Scanner, row: number): boolean {
    if (scanner.peek() !== quote) return this.readAnySpelling(scanner, row);
    scanner.takeString();
    if (scanner.unescaped === undefined) this.setBytes(row, scanner.tokenStart, scanner.tokenEnd);
    else this.set(row, scanner.unescaped);
    return true;
  }

  /** The row's text is some of the messages' own bytes. */
  setBytes(row: number, start: number, end: number): void {
    this.starts[row] = start;
    this.lengths[row] = end - start;
  }

  protected readAnySpelling(scanner: Scanner, row: number): boolean {
    const value = this.reader(scanner);
    this.set(row, value);
    return value !== null;
  }

  chunks(rows: number, messages: DataView): ParquetChunk[] {
    const { starts, lengths, copies, page } = this;
    const levels = new Levels();
    page.clear();
    for (let row = 0; row < rows; row++) {
      const length = lengths[row] as number;
      levels.add(length === nullLength ? 0 : 1);
      if (length >= 0) page.addBytes(messages, starts[row] as number, length);
      else if (length === copiedLength) page.addText(copies[starts[row] as number] as string);
    }
    this.copies = [];
    return [optionalChunk(rows, levels, page.values())];
  }
}

/** Decimals go to DuckDB as text, so one in plain digits that fits needs only copying, whether or not it has quotes. */
class DecimalColumn extends TextColumn {
  private readonly scale: number;
  private readonly takeShort: (scanner: Scanner) => number;

  constructor(reader: ValueReader, { precision, scale }: { precision: number; scale: number }, name: string) {
    super(reader);
    this.scale = scale;
    this.takeShort = shortDecimalTaker(precision, scale, name);
  }

  override set(row: number, value: Value): void {
    super.set(row, value === null ? null : decimalText(value as bigint, this.scale));
  }

  override read(scanner: Scanner, row: number): boolean {
    if (Number.isNaN(this.takeShort(scanner))) return this.readAnySpelling(scanner, row);
    this.setBytes(row, scanner.tokenStart, scanner.tokenEnd);
    return true;
  }
}

const pageWriter = new PageWriter();

/** Values of any type, as the live path holds them. */
class ValueColumn implements StagedColumn {
  private values: Value[] = [];
  private readonly reader: ValueReader;
  private readonly pages;

  constructor(reader: ValueReader, type: DataType) {
    this.reader = reader;
    this.pages = layoutOf({ type }).leaves.map((leaf) => ({ leaf, page: new PlainColumn(firstCapacity) }));
  }

  begin(rows: number): void {
    this.values = new Array<Value>(rows).fill(null);
  }

  set(row: number, value: Value): void {
    this.values[row] = value;
  }

  read(scanner: Scanner, row: number): boolean {
    const value = this.reader(scanner);
    this.values[row] = value;
    return value !== null;
  }

  chunks(): ParquetChunk[] {
    const { values } = this;
    this.values = [];
    return this.pages.map(({ leaf, page }) => {
      page.clear();
      const count = pageWriter.write(page, leaf, values);
      return { pages: [{ count, parts: [page.values()] }] };
    });
  }
}
