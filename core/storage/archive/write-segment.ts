import { rm } from "node:fs/promises";
import type { DuckDBValue } from "@duckdb/node-api";
import { assert } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { DataType, Schema } from "../../base/schema/data-type.ts";
import type { Batch, KeyBounds, Segment, Source } from "../../catalog/entries.ts";
import type { PartitionKey } from "../../catalog/offsets.ts";
import { byPartition, parsePartitionKey } from "../../catalog/offsets.ts";
import { schemaId } from "../../catalog/schemas.ts";
import type { StreamEntry } from "../../catalog/stream/entries.ts";
import { type ExpiryNote, noteBeside } from "../../catalog/stream/expiry-note.ts";
import { hasBounds } from "../../catalog/stream/key-bounds.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { quote, type Relation } from "../../sql/text.ts";
import { addColumnDirectory, withTail } from "../cache/column-directory.ts";
import { wideMessageBytes } from "../memory-budget.ts";
import { writtenBounds } from "../parquet/written-statistics.ts";
import { messageBytesOf } from "../pieces.ts";
import { acceptedRows, type Decoded, rejectsIn } from "../source/decode/decode.ts";
import type { RawSibling } from "../source/spool/raw-sibling.ts";
import type { ReadySegment } from "../source/spool/ready-segment.ts";
import type { WriteTask } from "../tasks/task.ts";

/** The last format in which segments changed. A later catalog lists them as they are. */
export const segmentFormat = 1;

/** A row group is in memory whole, for its writer and each reader, so one of wide messages is bounded in bytes. */
const wideGroupBytes = 4 * 1024 * 1024;

/** The reasons that are added to a ready sibling pass through JavaScript. With more, DuckDB writes the sibling anew. */
const readyRejectsMax = 10_000;

/** What a segment's footer says of it, under the key `continuum`: enough to list it in a new catalog. */
export interface SegmentFooter {
  readonly format: number;
  readonly stream: string;
  readonly sources: readonly Source[];
  /** For each partition whose log has epochs, a leader epoch in which it held the segment's offsets. */
  readonly epochs?: Readonly<Record<PartitionKey, number>> | undefined;
  readonly columns: Schema;
  readonly timeColumn: string;
  readonly lossless: boolean;
  readonly batch: Batch;
  /** What had expired of the stream when the segment was written, if anything. The first release wrote none. */
  readonly expired?: ExpiryNote | undefined;
}

/** A file that has every message already. */
interface ReadySibling {
  readonly file: RawSibling;
  readonly rejects: Relation | undefined;
}

export interface SegmentContents {
  readonly batch: Batch;
  /** The stream that has its sources and partitions. */
  readonly entry: Pick<StreamEntry, "sources" | "partitions">;
  /** The accepted records: the stream's columns and a position. */
  readonly rows: Relation | ReadySegment;
  /** Every message if `lossless`, and otherwise the rejects, if there are any. */
  readonly raw: Relation | ReadySibling | undefined;
  readonly lossless: boolean;
  readonly expired: ExpiryNote | undefined;
}

/** What a segment of some decoded messages holds, as the stream's `raw` option asks. */
export function contentsOf(
  stream: StreamSpec,
  decoded: Decoded,
  batch: Batch,
  entry: SegmentContents["entry"],
  expired: ExpiryNote | undefined,
): SegmentContents {
  const raw = decoded.raw(batch.rejected > 0);
  const rejects = batch.rejected > 0 ? `(FROM ${raw} WHERE reject IS NOT NULL)` : undefined;
  const ready = decoded.sibling &&
    batch.rejected <= readyRejectsMax && {
      file: decoded.sibling,
      rejects: batch.rejected > 0 ? rejectsIn(decoded.table) : undefined,
    };
  return {
    batch,
    entry,
    rows: decoded.segment?.rows === batch.accepted ? decoded.segment : acceptedRows(stream, decoded.table),
    raw: stream.raw ? ready || raw : rejects,
    lossless: stream.raw,
    expired,
  };
}

/** Writes and uploads a segment. It is not listed until `listSegment` commits. */
export async function writeSegment(task: WriteTask, stream: StreamSpec, contents: SegmentContents): Promise<Segment> {
  const { batch, lossless } = contents;
  const used = new Set(byPartition(batch.offsets).map(([key]) => parsePartitionKey(key).source));
  const sources = contents.entry.sources.filter(({ id }) => used.has(id));
  const epochs = byPartition(batch.offsets).flatMap(([key]) => {
    const epoch = contents.entry.partitions[key]?.epoch;
    return epoch === undefined ? [] : [[key, epoch] as const];
  });
  const footer: SegmentFooter = {
    format: segmentFormat,
    stream: stream.name,
    sources,
    ...(epochs.length > 0 && { epochs: Object.fromEntries(epochs) }),
    columns: stream.columns,
    timeColumn: stream.time,
    lossless,
    batch,
    expired: contents.expired && noteBeside(contents.expired, batch.offsets),
  };
  const groups = messageBytesOf(batch) >= wideMessageBytes ? `ROW_GROUP_SIZE_BYTES ${wideGroupBytes}, ` : "";
  const copy = async (rows: Relation, options: string): Promise<WrittenFile> => {
    const path = task.newPath();
    const metadata = `KV_METADATA {continuum: ${quote(JSON.stringify(footer))}}`;
    const copied = await task.sql.run(
      `COPY (FROM ${rows}) TO ${quote(path)} (FORMAT parquet, WRITE_BLOOM_FILTER false, ${groups}${options}, ${metadata})`,
    );
    const [summary] = await copied.getRowObjects();
    // The count has another name where the statement gives statistics too.
    return { path, rows: Number(summary?.count ?? summary?.Count ?? 0), statistics: summary?.column_statistics };
  };
  const writeTyped = async (rows: SegmentContents["rows"]): Promise<TypedFile> => {
    if (typeof rows === "string") {
      const copied = await copy(rows, `RETURN_STATS, COMPRESSION snappy, ${encodingFor(stream.columns)}`);
      return { ...copied, boundsOf: (column) => writtenBounds(copied.statistics, column) };
    }
    const path = task.newPath();
    await rows.write(path, { continuum: JSON.stringify(footer) });
    return { path, rows: rows.rows, boundsOf: (column) => rows.boundsOf(column) };
  };
  const typed = await writeTyped(contents.rows);
  assert(typed.rows === batch.accepted, "a segment holds each of its accepted records");
  const tail = await addColumnDirectory(task.sql, typed.path, typed.rows);
  const uploads = [{ path: typed.path, folder: `streams/${stream.name}/segments`, ending: ".parquet", cached: true }];
  if (contents.raw) {
    const raw =
      typeof contents.raw === "string"
        ? await copy(contents.raw, "COMPRESSION zstd, COMPRESSION_LEVEL 1, PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 0")
        : await contents.raw.file.finish(task.sql, contents.raw.rejects, { continuum: JSON.stringify(footer) });
    assert(
      raw.rows === batch.rejected + (lossless ? batch.accepted + batch.tombstones : 0),
      "a raw sibling holds each of its messages",
    );
    uploads.push({ path: raw.path, folder: `streams/${stream.name}/raw`, ending: ".parquet", cached: false });
  }
  const [file, raw] = await task.upload(uploads);
  assert(file, "an upload gives its file");
  // An import writes all of its segments in one task, which would keep each scratch file until its end.
  for (const { path, cached } of uploads) if (!cached) await rm(path);
  const bounds = boundsIn(stream.columns, typed);
  return {
    ...batch,
    file: withTail(file, tail),
    raw,
    lossless,
    schema: schemaId(stream.columns),
    timeColumn: stream.time,
    bounds,
  };
}

interface WrittenFile {
  readonly path: string;
  readonly rows: number;
  readonly statistics: DuckDBValue | undefined;
}

interface TypedFile extends Pick<WrittenFile, "path" | "rows"> {
  /** They were found as it was written, so they cost no further pass over the records. */
  boundsOf(column: string): KeyBounds[string] | undefined;
}

function boundsIn(columns: Schema, file: TypedFile): KeyBounds {
  const isShort = (text: string): boolean => Buffer.byteLength(text) <= limits.boundBytesMax;
  const found = Object.entries(columns).flatMap(([name, type]) => {
    const bounds = hasBounds(type) ? file.boundsOf(name) : undefined;
    return bounds && isShort(bounds.least) && isShort(bounds.greatest) ? [[name, bounds] as const] : [];
  });
  return Object.fromEntries(found.slice(0, limits.boundedColumnsMax));
}

/**
 * Delta encodings are smaller and quicker both ways, but with them DuckDB splits floats into byte streams,
 * which Spark can't read. A large dictionary is slow to build, and mostly abandoned half way.
 */
function encodingFor(columns: Schema): string {
  const hasFloat = (type: DataType): boolean =>
    type.kind === "float" ||
    (type.kind === "list" && hasFloat(type.item)) ||
    (type.kind === "struct" && Object.values(type.fields).some(hasFloat));
  return `PARQUET_VERSION ${Object.values(columns).some(hasFloat) ? "v1" : "v2"}, DICTIONARY_SIZE_LIMIT 4096`;
}
