import type { Value } from "../../../base/live/values.ts";
import type { TimestampOptions } from "../../../base/schema/data-type.ts";
import { timestampRange } from "../../../base/time/instant.ts";
import { quote } from "../../../sql/live-decode/ascii.ts";
import type { ValueReader } from "../../../sql/live-decode/fields.ts";
import { isoMillis } from "../../../sql/live-decode/iso-time.ts";
import type { Scanner } from "../../../sql/live-decode/scanner.ts";
import { takeSmallInteger } from "../../../sql/live-decode/short-numbers.ts";
import type { ParquetChunk } from "../../parquet/chunks.ts";
import { PlainColumn } from "../../parquet/plain-column.ts";
import { wholeNumbersChunk } from "../../parquet/whole-numbers.ts";

import type { StagedColumn } from "./staged-column.ts";

const firstCapacity = 256;

/** Whole numbers, with NaN for a null. */
abstract class NumberColumn {
  protected numbers = new Float64Array(0);
  /** What each is multiplied by in Parquet. */
  protected readonly scale: number = 1;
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
    return [wholeNumbersChunk(this.numbersOf(rows), this.page, this.scale)];
  }

  protected readAnySpelling(scanner: Scanner, row: number): boolean {
    const value = this.reader(scanner);
    this.set(row, value);
    return value !== null;
  }
}

export class IntColumn extends NumberColumn implements StagedColumn {
  read(scanner: Scanner, row: number): boolean {
    const value = takeSmallInteger(scanner);
    if (value < 0) return this.readAnySpelling(scanner, row);
    this.numbers[row] = value;
    return true;
  }
}

export class TimeColumn extends NumberColumn implements StagedColumn {
  /** A segment's times are in microseconds. */
  protected override readonly scale = 1000;
  private readonly zone: string | undefined;
  /** A pattern is tried before any other spelling, and only DuckDB can try it. */
  private readonly mayBeIso: boolean;
  /** The length of the last value. If the next has a time of the same length, that is all of it, and it needs no scan. */
  private length = 0;

  constructor(reader: ValueReader, { zone, format }: TimestampOptions) {
    super(reader);
    this.mayBeIso = !format;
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
    if (this.mayBeIso) this.length = scanner.at - at;
    return isPresent;
  }
}
