import type { Value } from "../../../base/live/values.ts";
import { quote } from "../../../sql/live-decode/ascii.ts";
import type { ValueReader } from "../../../sql/live-decode/fields.ts";
import type { Scanner } from "../../../sql/live-decode/scanner.ts";
import type { ParquetChunk } from "../../parquet/chunks.ts";
import { Levels } from "../../parquet/levels.ts";
import { PlainColumn } from "../../parquet/plain-column.ts";
import { textsChunk } from "../../parquet/texts.ts";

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
    if (scanner.unescaped === undefined) this.setText(row, scanner.tokenStart, scanner.tokenEnd - scanner.tokenStart);
    else this.set(row, scanner.unescaped);
    return true;
  }

  private readAnySpelling(scanner: Scanner, row: number): boolean {
    const value = this.reader(scanner);
    this.set(row, value);
    return value !== null;
  }

  chunks(rows: number, messages: DataView): ParquetChunk[] {
    const { starts, lengths, copies, page } = this;
    const levels = new Levels();
    page.clear();
    let count = 0;
    for (let row = 0; row < rows; row++) {
      const length = lengths[row] as number;
      levels.add(length === nullLength ? 0 : 1);
      if (length !== nullLength) count++;
      if (length >= 0) page.addBytes(messages, starts[row] as number, length);
      else if (length === copiedLength) page.addText(copies[starts[row] as number] as string);
    }
    this.copies = [];
    return [textsChunk(rows, levels, page, count)];
  }
}
