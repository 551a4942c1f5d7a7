// With footer.ts, this is just enough of a Parquet writer for the spool, its segments and the changelog. The numbered fields are those of
// parquet.thrift.

import { PlainColumn } from "./plain-column.ts";
import { i32, serialize, struct } from "./thrift.ts";

export interface ParquetPage {
  /** How many values it has, where a null or an empty list counts as one. */
  readonly count: number;
  /** Its repetition levels, definition levels and values, divided in any way. */
  readonly parts: readonly Uint8Array[];
}

/** A chunk's least and greatest value, as PLAIN gives them, but with no length before a text. */
export interface Bounds {
  readonly least: Uint8Array;
  readonly greatest: Uint8Array;
}

export interface Statistics {
  readonly nulls: number;
  readonly bounds?: Bounds | undefined;
}

/** A row group's values of one leaf column. They are PLAIN, or deltas, or else positions in the dictionary, which is PLAIN. */
export interface ParquetChunk {
  readonly isDelta?: boolean;
  readonly statistics?: Statistics | undefined;
  readonly dictionary?: ParquetPage;
  readonly pages: readonly ParquetPage[];
}

/** What a footer says of a chunk that has been written. */
export interface PlacedChunk {
  readonly start: number;
  readonly bytes: number;
  readonly uncompressedBytes: number;
  /** Zero if it has no dictionary. */
  readonly dictionaryBytes: number;
  readonly values: number;
  readonly isCompressed: boolean;
  /** That of its data pages. */
  readonly encoding: number;
  readonly statistics: Statistics | undefined;
}

/** Gives a page's bytes in Snappy's format. */
export type Compress = (parts: readonly Uint8Array[]) => Uint8Array;

export const encodings = { plain: 0, rle: 3, delta: 5, dictionary: 8 } as const;
const pageTypes = { data: 0, dictionary: 2 } as const;

/** Gives chunks as parts to write in order, and where each is among those. Unless it is compressed, no value is copied. */
export function encodeChunks(
  chunks: readonly ParquetChunk[],
  compress?: Compress,
): { parts: Uint8Array[]; placed: PlacedChunk[] } {
  const parts: Uint8Array[] = [];
  let position = 0;
  let savedBytes = 0;
  const addPage = (page: ParquetPage, encoding: number | undefined): void => {
    const stored = compress ? [compress(page.parts)] : page.parts;
    const header = pageHeader(page, encoding, lengthOf(stored));
    parts.push(header);
    for (const part of stored) parts.push(part);
    position += header.length + lengthOf(stored);
    savedBytes += lengthOf(page.parts) - lengthOf(stored);
  };
  const placed = chunks.map(({ dictionary, pages, isDelta, statistics }): PlacedChunk => {
    const start = position;
    savedBytes = 0;
    if (dictionary) addPage(dictionary, undefined);
    const dictionaryBytes = position - start;
    const encoding = dictionary ? encodings.dictionary : isDelta ? encodings.delta : encodings.plain;
    for (const page of pages) addPage(page, encoding);
    const bytes = position - start;
    const values = pages.reduce((sum, page) => sum + page.count, 0);
    return {
      start,
      bytes,
      uncompressedBytes: bytes + savedBytes,
      dictionaryBytes,
      values,
      isCompressed: !!compress,
      encoding,
      statistics,
    };
  });
  return { parts, placed };
}

/** The same chunks, in a file that has some bytes before them. */
export function movedBy(chunks: readonly PlacedChunk[], bytes: number): PlacedChunk[] {
  return chunks.map((chunk) => ({ ...chunk, start: chunk.start + bytes }));
}

export function lengthOf(parts: readonly Uint8Array[]): number {
  return parts.reduce((sum, part) => sum + part.length, 0);
}

/** With no `encoding`, the page is a dictionary. */
function pageHeader({ count, parts }: ParquetPage, encoding: number | undefined, storedBytes: number): Uint8Array {
  const sizes = { 2: i32(lengthOf(parts)), 3: i32(storedBytes) };
  if (encoding === undefined) {
    const dictionary = struct({ 1: i32(count), 2: i32(encodings.plain) });
    return serialize(struct({ 1: i32(pageTypes.dictionary), ...sizes, 7: dictionary }));
  }
  const data = struct({ 1: i32(count), 2: i32(encoding), 3: i32(encodings.rle), 4: i32(encodings.rle) });
  return serialize(struct({ 1: i32(pageTypes.data), ...sizes, 5: data }));
}

/** Some rows in a row that all have one value. */
export interface Run {
  readonly value: number;
  readonly rows: number;
}

/** A required column as a dictionary with an entry for each run, so that nothing is written for a row. */
export function runsChunk(runs: readonly Run[], type: "INT32" | "INT64"): ParquetChunk {
  const firstCapacity = 64;
  const values = new PlainColumn(firstCapacity);
  const positions = new PlainColumn(firstCapacity);
  const bitsPerPosition = 32;
  positions.addByte(bitsPerPosition);
  for (const [position, { value, rows }] of runs.entries()) {
    if (type === "INT32") values.addInt32(value);
    else values.addInt64(value);
    positions.addVarint(rows * 2);
    positions.addInt32(position);
  }
  return {
    dictionary: { count: runs.length, parts: [values.values()] },
    pages: [{ count: runs.reduce((sum, { rows }) => sum + rows, 0), parts: [positions.values()] }],
  };
}
