import { hash } from "node:crypto";
import { closeSync, openSync, readFileSync, readSync } from "node:fs";
import { assert } from "../../../base/errors.ts";
import type { Schema } from "../../../base/schema/data-type.ts";
import { rowTextSql } from "../../../sql/live-rows.ts";
import type { Relation } from "../../../sql/text.ts";
import { quote } from "../../../sql/text.ts";
import type { SqlTask } from "../../../storage/tasks/task.ts";
import { NeedsBulk } from "../live/live-operator.ts";

/** A lookup reads a whole bucket, and memory holds each bucket's offset. So buckets are small until they are many. */
const bucketRows = { min: 4, max: 64 };
const smallBucketsMax = 32_768;
/** A file up to this size is read into memory, so that a thousand views don't keep a thousand files open. */
const inMemoryBytesMax = 256 * 1024;
const newline = 0x0a;

/** The contents of an index that is in memory. */
export interface SavedIndex {
  readonly starts: Float64Array;
  readonly contents: Uint8Array;
}

/**
 * Rows that DuckDB has computed, which JavaScript finds by key with one read and no SQL. So filling the state of a join
 * in which ten million orders wait takes no JavaScript for each order, and hardly any memory.
 *
 * The file has a line for each row: its key, a tab, and the row as JSON. Lines are grouped in buckets by the key's hash.
 */
export class IndexedRows {
  /** Where each bucket begins, and then where the last one ends. */
  readonly #starts: Float64Array;
  /** The bytes themselves, or a descriptor. That keeps the file alive once its name has been deleted. */
  readonly #contents: Buffer | number;

  private constructor(starts: Float64Array, contents: Buffer | number) {
    this.#starts = starts;
    this.#contents = contents;
  }

  /** `rows` has `_key`, the columns, `_time` and `_id`. */
  static async write(task: SqlTask, columns: Schema, rows: Relation): Promise<IndexedRows> {
    const keyHash = "('0x' || left(sha1(_key), 8))::UINTEGER";
    const lines = await task.sql.table(
      `(SELECT ${keyHash} AS hash, _key || chr(9) || ${rowTextSql(columns)} AS line FROM ${rows})`,
    );
    const buckets = bucketsFor(lines.rows);
    const starts = new Float64Array(buckets + 1);
    if (lines.rows === 0) return new IndexedRows(starts, Buffer.alloc(0));

    const path = task.newPath("tsv");
    const asTheyAre = "FORMAT csv, HEADER false, QUOTE '', ESCAPE '', DELIMITER '\x01'";
    await task.sql.run(
      `COPY (SELECT line FROM ${lines.name} ORDER BY hash % ${buckets}) TO ${quote(path)} (${asTheyAre})`,
    );
    const sizes = await task.sql.numbers(
      `SELECT hash % ${buckets}, sum(strlen(line) + 1)::DOUBLE FROM ${lines.name} GROUP BY 1`,
    );
    for (const [bucket = 0, bytes = 0] of sizes) starts[bucket + 1] = bytes;
    for (let bucket = 1; bucket <= buckets; bucket++)
      starts[bucket] = (starts[bucket] ?? 0) + (starts[bucket - 1] ?? 0);
    const isSmall = (starts[buckets] ?? 0) <= inMemoryBytesMax;
    return new IndexedRows(starts, isSmall ? readFileSync(path) : openSync(path, "r"));
  }

  static restore({ starts, contents }: SavedIndex): IndexedRows {
    return new IndexedRows(starts, Buffer.from(contents));
  }

  get bytes(): number {
    return this.#starts.at(-1) ?? 0;
  }

  get isOnDisk(): boolean {
    return typeof this.#contents === "number";
  }

  get heapBytes(): number {
    return this.#starts.byteLength + (this.isOnDisk ? 0 : this.bytes);
  }

  /** One key's rows, each as the array that `rowTextSql` wrote. It refuses to read more than `bytesMax`. */
  find(key: string, bytesMax: number): unknown[][] {
    if (this.bytes === 0) return [];
    const buckets = this.#starts.length - 1;
    const bucket = buckets === 1 ? 0 : Number.parseInt(hash("sha1", key).slice(0, 8), 16) % buckets;
    const from = this.#starts[bucket] ?? 0;
    const to = this.#starts[bucket + 1] ?? 0;
    if (to - from > bytesMax) throw new NeedsBulk("one key's state doesn't fit in memory", true);

    const lines = this.#read(from, to);
    const prefix = Buffer.from(`${key}\t`);
    const rows: unknown[][] = [];
    for (let at = lines.indexOf(prefix); at >= 0; at = lines.indexOf(prefix, at + prefix.length)) {
      const startsLine = at === 0 || lines[at - 1] === newline;
      if (startsLine) rows.push(JSON.parse(lines.toString("utf8", at + prefix.length, lines.indexOf(newline, at))));
    }
    return rows;
  }

  /** Undefined if it is on disk. */
  save(): SavedIndex | undefined {
    return typeof this.#contents === "number" ? undefined : { starts: this.#starts, contents: this.#contents };
  }

  close(): void {
    if (typeof this.#contents === "number") closeSync(this.#contents);
  }

  #read(from: number, to: number): Buffer {
    if (typeof this.#contents !== "number") return this.#contents.subarray(from, to);
    const lines = Buffer.allocUnsafe(to - from);
    assert(readSync(this.#contents, lines, 0, lines.length, from) === lines.length, "an index has all of its buckets");
    return lines;
  }
}

function bucketsFor(rows: number): number {
  const small = Math.min(rows / bucketRows.min, smallBucketsMax);
  return Math.ceil(Math.max(small, rows / bucketRows.max));
}
