import { createWriteStream } from "node:fs";
import { open } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { BufferPool } from "../../../base/buffer-pool.ts";
import { assert } from "../../../base/errors.ts";
import type { DataType, Schema } from "../../../base/schema/data-type.ts";
import type { KeyBounds } from "../../../catalog/entries.ts";
import { mergeBounds } from "../../../catalog/stream/key-bounds.ts";
import type { PlacedChunk } from "../../parquet/chunks.ts";
import { footerOf, magic, type ParquetColumn, type PlacedGroup } from "../../parquet/footer.ts";
import { PlainColumn } from "../../parquet/plain-column.ts";
import { isFlat, segmentLeaf } from "../../parquet/segment-scalars.ts";
import { positionColumns } from "./raw-chunks.ts";

const spareFiles = new BufferPool(() => new PlainColumn(0));

/**
 * A spool's file of columns, for a stream that has only scalars. If every message in it is a record, its chunks are those of
 * a segment already, so no value is read or encoded again.
 */
export class ReadySegment {
  readonly rows: number;
  readonly #path: string;
  readonly #columns: Schema;
  readonly #leaves: readonly ParquetColumn[];
  readonly #groups: readonly PlacedGroup[];

  /** Undefined if any column is a list or a struct. */
  static of(path: string, columns: Schema, groups: readonly PlacedGroup[]): ReadySegment | undefined {
    const leaves = Object.entries(columns).flatMap(([name, type]) => (isFlat(type) ? segmentLeaf(name, type) : []));
    return leaves.length === Object.keys(columns).length ? new ReadySegment(path, columns, leaves, groups) : undefined;
  }

  private constructor(path: string, columns: Schema, leaves: readonly ParquetColumn[], groups: readonly PlacedGroup[]) {
    this.rows = groups.reduce((sum, { rows }) => sum + rows, 0);
    this.#path = path;
    this.#columns = columns;
    this.#leaves = [...leaves, ...positionColumns];
    // The chunk after the stream's own is that of `_outcome`.
    this.#groups = groups.map(({ rows, chunks }) => ({ rows, chunks: chunks.toSpliced(leaves.length, 1) }));
  }

  /** Writes the segment. Each column's chunks are put side by side, so that one request can fetch a whole column. */
  async write(path: string, metadata: Readonly<Record<string, string>>): Promise<void> {
    const spare = spareFiles.take();
    const spooled = await readInto(spare, this.#path);
    const parts: Uint8Array[] = [magic];
    let end = magic.length;
    const moved = this.#groups.map(({ rows }) => ({ rows, chunks: [] as PlacedChunk[] }));
    for (const leaf of this.#leaves.keys()) {
      for (const [at, { chunks }] of this.#groups.entries()) {
        const chunk = chunks[leaf] as PlacedChunk;
        parts.push(spooled.subarray(chunk.start, chunk.start + chunk.bytes));
        moved[at]?.chunks.push({ ...chunk, start: end });
        end += chunk.bytes;
      }
    }
    await pipeline(
      [...parts, ...footerOf(this.#leaves, moved, metadata)],
      createWriteStream(path, { flags: "wx", highWaterMark: spooled.length }),
    );
    spareFiles.give(spare);
  }

  /** The least and greatest value, as text, of a column of strings, ints or bigints. */
  boundsOf(column: string): KeyBounds[string] | undefined {
    const leaf = Object.keys(this.#columns).indexOf(column);
    const type = this.#columns[column] as DataType;
    const textOf = (bound: Uint8Array): string =>
      type.kind === "string" ? Buffer.from(bound).toString() : String(Buffer.from(bound).readBigInt64LE());
    const withValues = this.#groups.filter(({ rows, chunks }) => chunks[leaf]?.statistics?.nulls !== rows);
    const ofGroups = withValues.map(({ chunks }) => {
      const bounds = chunks[leaf]?.statistics?.bounds;
      return bounds && { value: { least: textOf(bounds.least), greatest: textOf(bounds.greatest) } };
    });
    return mergeBounds({ value: type }, ofGroups).value;
  }
}

async function readInto(spare: PlainColumn, path: string): Promise<Uint8Array> {
  const file = await open(path);
  try {
    const { size } = await file.stat();
    spare.clear();
    spare.extend(size);
    const { bytesRead } = await file.read(spare.values(), 0, size, 0);
    assert(bytesRead === size, "a spool's file is read whole");
    return spare.values();
  } finally {
    await file.close();
  }
}
