import type { ParquetChunk } from "./chunks.ts";
import type { Levels } from "./levels.ts";

/** A column at the top level that may be null. Its level is 1 in each row that has a value. */
export function optionalChunk(rows: number, levels: Levels, values: Uint8Array): ParquetChunk {
  return { pages: [{ count: rows, parts: [levels.encoded(), values] }] };
}
