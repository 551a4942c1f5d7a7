import type { ParquetChunk } from "./chunks.ts";
import { Levels } from "./levels.ts";
import type { PlainColumn } from "./plain-column.ts";

/** A column at the top level that may be null. Its level is 1 in each row that has a value. */
export function optionalChunk(rows: number, levels: Levels, values: Uint8Array): ParquetChunk {
  return { pages: [{ count: rows, parts: [levels.encoded(), values] }] };
}

/** Such a column of INT64, from whole numbers with NaN for a null. It is written in `page`, which must be empty. */
export function int64Chunk(numbers: Float64Array, page: PlainColumn): ParquetChunk {
  const levels = new Levels();
  const rows = numbers.length;
  if (page.addInt64s(numbers) === rows) levels.add(1, rows);
  else for (let row = 0; row < rows; row++) levels.add(Number.isNaN(numbers[row]) ? 0 : 1);
  return optionalChunk(rows, levels, page.values());
}
