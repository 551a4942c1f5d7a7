import { ContinuumError } from "../base/errors.ts";
import type { Schema } from "../base/schema/data-type.ts";
import { allTime, overlaps, type Ranges } from "../base/time/ranges.ts";
import type { Batch, Segment, SegmentPage, StoredFile } from "../catalog/entries.ts";
import {
  includesOffsets,
  intersectOffsets,
  isEmpty,
  type Offsets,
  offsetsOverlap,
  parsePartitionKey,
  spansOf,
  unionOffsets,
} from "../catalog/offsets.ts";
import { schemaId, schemaIn } from "../catalog/schemas.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { type KeyTest, mayHoldKeys } from "../catalog/stream/key-bounds.ts";
import { streamIn } from "../catalog/stream/read.ts";
import { segmentIndex } from "../catalog/stream/segments.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { conformed } from "../sql/convert.ts";
import { inOffsets, recordId } from "../sql/offsets-sql.ts";
import {
  emptyRows,
  ident,
  inRanges,
  names,
  parquet,
  type Relation,
  sqlType,
  timestampOf,
  unionAll,
} from "../sql/text.ts";
import { onlyColumns } from "./cache/column-copy.ts";
import { findItems } from "./index/read-index.ts";
import { acceptedRows } from "./source/decode/decode.ts";
import { positions } from "./source/decode/decode-sql.ts";
import type { ReadTask, ScanTask } from "./tasks/task.ts";

/**
 * A stream's records at some times and offsets, from whichever tiers hold them. One snapshot lists each
 * offset in one place, so each record is seen once. Segments that can have no record with the `keys` are skipped,
 * and the caller must still leave out the other keys of the rest.
 */
export async function scan(
  task: ScanTask,
  snapshot: Snapshot,
  stream: StreamSpec,
  times: Ranges,
  offsets: Offsets,
  keys: readonly KeyTest[] = [],
): Promise<Relation> {
  const records = await recordsAt(task, snapshot, stream, offsets, times, keys);
  if (!records) return emptyRows(stream.columns);
  const time = ident(stream.time);
  return `(SELECT ${names(stream.columns)}, epoch_us(${time}) AS _time, ${recordId(stream.name)} AS _id
    FROM ${records} WHERE ${inRanges(time, times, timestampOf)})`;
}

/** Records with their positions, from the batches that reach into `times`. Undefined if there are no such batches. */
export async function recordsAt(
  task: ScanTask,
  snapshot: Snapshot,
  stream: StreamSpec,
  offsets: Offsets,
  times: Ranges = [allTime],
  keys: readonly KeyTest[] = [],
): Promise<Relation | undefined> {
  const segments = await findSegments(task, snapshot, stream, times, offsets, keys);
  const batches = snapshot.all("read", stream.name).filter((batch) => reachesInto(batch, times, offsets));
  const fresh = intersectOffsets(unionOffsets(batches.map((batch) => batch.offsets)), offsets);
  const scans = await segmentRows(task, snapshot, stream, segments, offsets, columnsToRead(task, stream));
  if (!isEmpty(fresh)) scans.push(acceptedRows(stream, await freshTable(task, snapshot, stream, fresh)));
  return scans.length > 0 ? unionAll(scans) : undefined;
}

/** The files that `scan` asks its task for, given the same arguments. */
export async function filesToScan(
  task: ScanTask,
  snapshot: Snapshot,
  stream: StreamSpec,
  times: Ranges,
  offsets: Offsets,
  keys: readonly KeyTest[],
): Promise<StoredFile[]> {
  return filesOf(await findSegments(task, snapshot, stream, times, offsets, keys), columnsToRead(task, stream));
}

function findSegments(
  task: ReadTask,
  snapshot: Snapshot,
  stream: StreamSpec,
  times: Ranges,
  offsets: Offsets,
  keys: readonly KeyTest[],
): Promise<Segment[]> {
  // Values that were written with other columns may be converted as they are read, so their bounds don't count.
  const mayHoldIt = (entry: Segment | SegmentPage): boolean =>
    reachesInto(entry, times, offsets) &&
    (entry.schema !== schemaId(stream.columns) || mayHoldKeys(stream.columns, entry.bounds, keys));
  const checkBudget = (found: readonly Segment[]): void => task.checkBudget(found.map(({ file }) => file));
  return findItems(task.pages, snapshot, segmentIndex(stream.name), mayHoldIt, checkBudget);
}

function reachesInto(batch: Batch, times: Ranges, offsets: Offsets): boolean {
  return overlaps(batch.times, times) && offsetsOverlap(batch.offsets, offsets);
}

/** Undefined if the task reads all of the stream's columns. */
function columnsToRead({ columnsRead }: ScanTask, { name, columns, time }: StreamSpec): string[] | undefined {
  const read = columnsRead?.get(name);
  const all = Object.keys(columns);
  const some = read ? all.filter((column) => column === time || read.has(column)) : all;
  return some.length < all.length ? some : undefined;
}

function filesOf(segments: readonly Segment[], only: readonly string[] | undefined): StoredFile[] {
  const columns = only && [...only, ...positions];
  return segments.map(({ file }) => (columns ? onlyColumns(file, columns) : file));
}

/**
 * Segments' rows with today's columns and their positions, in as few scans as can be. With `only`, the other columns are
 * null. The SQL then doesn't name them, so DuckDB can't read bytes that were never fetched or checked.
 */
export async function segmentRows(
  task: ReadTask,
  snapshot: Snapshot,
  stream: StreamSpec,
  segments: readonly Segment[],
  offsets: Offsets,
  only?: readonly string[],
): Promise<Relation[]> {
  const paths = await task.localPaths(filesOf(segments, only));
  const scans = new Map<string, { schema: string; whole: boolean; paths: string[] }>();
  for (const [at, segment] of segments.entries()) {
    const whole = includesOffsets(offsets, segment.offsets);
    const group = scans.get(`${segment.schema} ${whole}`) ?? { schema: segment.schema, whole, paths: [] };
    scans.set(`${segment.schema} ${whole}`, group);
    group.paths.push(paths[at] ?? "");
  }
  const valuesIn = (stored: Schema): string[] =>
    Object.entries(stream.columns).flatMap(([name, type]) =>
      !only || only.includes(name) ? conformed(stored, { [name]: type }) : `NULL::${sqlType(type)} AS ${ident(name)}`,
    );
  return [...scans.values()].map(
    (group) => `(SELECT ${[...valuesIn(schemaIn(snapshot, group.schema)), ...positions]}
      FROM ${parquet(group.paths)} WHERE ${group.whole ? "true" : inOffsets(offsets)})`,
  );
}

/** The decoded messages at offsets that have been read and not archived. It throws if the log has lost any of them. */
export async function freshTable(
  task: ScanTask,
  snapshot: Snapshot,
  stream: StreamSpec,
  offsets: Offsets,
): Promise<Relation> {
  const fresh = task.freshOf(stream);
  await fresh.trimIfArchived(task, snapshot);
  const { table, gone } = await fresh.load(task, streamIn(snapshot, stream.name), offsets);
  const [span] = spansOf(gone);
  if (!span) return table;
  // Usually they were archived and trimmed since the snapshot, and the next one finds them.
  throw new ContinuumError("conflict", {
    problem: `The log no longer has offsets ${span.from} to ${span.to} of "${stream.name}", partition ${parsePartitionKey(span.lane).partition}, and they were never archived.`,
    remedy: 'Run "continuum run --once" to record the loss.',
  });
}
