import { decimalText, type Value } from "../../../base/live/values.ts";
import { quote } from "../../../sql/live-decode/ascii.ts";
import { shortDecimalTaker } from "../../../sql/live-decode/decimal.ts";
import type { ValueReader } from "../../../sql/live-decode/fields.ts";
import type { Scanner } from "../../../sql/live-decode/scanner.ts";
import type { ParquetChunk } from "../../parquet/chunks.ts";
import { Levels } from "../../parquet/levels.ts";
import { optionalChunk } from "../../parquet/optional-chunk.ts";
import { PlainColumn } from "../../parquet/plain-column.ts";

import type { StagedColumn } from "./staged-column.ts";

const firstCapacity = 256;

/** In place of a length, these stand for a null, and for text that is not in its message as it is. */
const nullLength = -1;
const copiedLength = -2;

export class TextColumn implements StagedColumn {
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
export class DecimalColumn extends TextColumn {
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
