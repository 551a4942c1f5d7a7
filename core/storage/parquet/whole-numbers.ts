import { bitsOf, packBits } from "./bit-packer.ts";
import type { ParquetChunk } from "./chunks.ts";
import { Levels } from "./levels.ts";
import { optionalChunk } from "./optional-chunk.ts";
import type { PlainColumn } from "./plain-column.ts";

/** Each block of the delta encoding is one miniblock of this many values. */
const blockValues = 256;
/** Within this span, a double holds every difference between two deltas. */
const deltaSpanMax = 2 ** 51;

/**
 * An optional INT64 column, from whole numbers with NaN for a null. Each is multiplied by `scale`. It is written in `page`,
 * which must be empty.
 */
export function wholeNumbersChunk(numbers: Float64Array, page: PlainColumn, scale = 1): ParquetChunk {
  const rows = numbers.length;
  const { least, greatest, nulls } = rangeOf(numbers);
  const levels = new Levels();
  if (nulls === 0) levels.add(1, rows);
  else for (let row = 0; row < rows; row++) levels.add(Number.isNaN(numbers[row]) ? 0 : 1);
  if (nulls === rows) return { ...optionalChunk(rows, levels, page.values()), statistics: { nulls } };

  const values = nulls === 0 ? numbers : withoutNulls(numbers, nulls);
  const scaled = (value: number): bigint => BigInt(value) * BigInt(scale);
  const isDelta = (greatest - least) * scale < deltaSpanMax;
  if (isDelta) addDeltas(values, scale, page);
  else for (const value of values) page.addBigInt64(scaled(value));
  const bounds = { least: int64(scaled(least)), greatest: int64(scaled(greatest)) };
  return { ...optionalChunk(rows, levels, page.values()), isDelta, statistics: { nulls, bounds } };
}

function rangeOf(numbers: Float64Array): { least: number; greatest: number; nulls: number } {
  let least = Infinity;
  let greatest = -Infinity;
  let nulls = 0;
  for (let row = 0; row < numbers.length; row++) {
    const value = numbers[row] as number;
    if (value < least) least = value;
    if (value > greatest) greatest = value;
    if (Number.isNaN(value)) nulls++;
  }
  return { least, greatest, nulls };
}

function withoutNulls(numbers: Float64Array, nulls: number): Float64Array {
  const values = new Float64Array(numbers.length - nulls);
  let count = 0;
  for (let row = 0; row < numbers.length; row++)
    if (!Number.isNaN(numbers[row])) values[count++] = numbers[row] as number;
  return values;
}

/** Parquet's DELTA_BINARY_PACKED. Each block has its least delta, and then by how much each delta is more than that. */
function addDeltas(values: Float64Array, scale: number, page: PlainColumn): void {
  const block = new Float64Array(blockValues);
  page.addVarint(blockValues);
  page.addVarint(1);
  page.addVarint(values.length);
  addZigzag(BigInt(values[0] as number) * BigInt(scale), page);
  for (let first = 1; first < values.length; first += blockValues) {
    const count = Math.min(blockValues, values.length - first);
    let least = Infinity;
    let greatest = -Infinity;
    let previous = values[first - 1] as number;
    for (let at = 0; at < count; at++) {
      const value = values[first + at] as number;
      const delta = (value - previous) * scale;
      previous = value;
      block[at] = delta;
      if (delta < least) least = delta;
      if (delta > greatest) greatest = delta;
    }
    block.fill(least, count);
    const width = bitsOf(greatest - least);
    addZigzag(BigInt(least), page);
    page.addByte(width);
    packBits(block, least, width, page);
  }
}

function addZigzag(value: bigint, page: PlainColumn): void {
  let rest = value < 0n ? -2n * value - 1n : 2n * value;
  for (; rest >= 128n; rest >>= 7n) page.addByte(Number(rest & 127n) | 128);
  page.addByte(Number(rest));
}

function int64(value: bigint): Uint8Array {
  const bytes = new Uint8Array(8);
  new DataView(bytes.buffer).setBigInt64(0, value, true);
  return bytes;
}
