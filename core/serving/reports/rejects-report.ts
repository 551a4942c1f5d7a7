import type { DuckDBBlobValue, DuckDBValue } from "@duckdb/node-api";
import { limits } from "../../base/limits.ts";
import { takeWhileUnder } from "../../base/take-while-under.ts";
import { formatInstant } from "../../base/time/instant.ts";
import { allTime, type Range, union, until } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Batch, Segment } from "../../catalog/entries.ts";
import { isPage } from "../../catalog/index/pages.ts";
import { type Offsets, offsetsOverlap, unionOffsets } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { archivedIn, sumCounts } from "../../catalog/stream/read.ts";
import { segmentIndex } from "../../catalog/stream/segments.ts";
import { earlyRejectsTable, rejectsTable } from "../../engine/compute/tables.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { inOffsets } from "../../sql/offsets-sql.ts";
import { parquet, quote, type Relation, unionAll } from "../../sql/text.ts";
import { unpacked } from "../../storage/index/read-index.ts";
import { findSegmentsWhere } from "../../storage/index/read-segments.ts";
import { readResults } from "../../storage/results/read-results.ts";
import { freshTable } from "../../storage/scan.ts";
import { carriedRaw } from "../../storage/source/decode/decode.ts";
import { positions } from "../../storage/source/decode/decode-sql.ts";
import type { CatalogTask, ReadTask, ScanTask, SqlTask } from "../../storage/tasks/task.ts";
import { cutOf, digestSql, jobRejectName, streamRejectName } from "./reject-cuts.ts";
import type { JobReject, StreamReject } from "./reports.ts";

/** How much of each field to load. Under a budget, the rejects to be listed share the size of one reply. */
function fieldLengthMax({ budget }: SqlTask, listed: number): number | undefined {
  return budget && Math.floor(limits.pageBytesMax / Math.max(listed, 1));
}

function startOf(value: string, length: number | undefined): string {
  return length === undefined ? value : `(${value})[1:${length}]`;
}

/** A stream's first rejects. The catalog has their counts, so only enough raw siblings to fill the list are fetched. */
export async function streamRejects(
  task: ScanTask & CatalogTask,
  stream: StreamSpec,
  limit: number,
): Promise<{ total: number; rejects: StreamReject[] }> {
  const withFirstRejects = (seen: Snapshot) => {
    const all = archivedIn(seen, stream.name).filter(({ rejected }) => rejected > 0);
    return takeWhileUnder(
      all.sort((a, b) => a.readFrom - b.readFrom),
      ({ rejected }) => rejected,
      limit,
    );
  };
  const snapshot = await unpacked(task.pages, await task.snapshot(), segmentIndex(stream.name), withFirstRejects);
  const fresh = snapshot.all("read", stream.name).filter(({ rejected }) => rejected > 0);
  const archived = sumCounts(archivedIn(snapshot, stream.name)).rejected;
  const total = fresh.reduce((sum, { rejected }) => sum + rejected, archived);
  const needed = withFirstRejects(snapshot).filter((entry): entry is Segment => !isPage(entry));
  const messages = await rawMessages(task, snapshot, stream, needed, archived < limit ? fresh : []);
  const length = fieldLengthMax(task, Math.min(total, limit));
  return { total, rejects: messages ? await loadStreamRejects(task, stream, messages, limit, length) : [] };
}

/** The reject at one offset, with nothing cut. */
export async function wholeStreamReject(
  task: ScanTask & CatalogTask,
  stream: StreamSpec,
  at: Offsets,
): Promise<StreamReject | undefined> {
  const snapshot = await task.snapshot();
  const mayHaveIt = ({ offsets, rejected }: Batch): boolean => rejected > 0 && offsetsOverlap(offsets, at);
  const segments = await findSegmentsWhere(task.pages, snapshot, stream.name, mayHaveIt);
  const messages = await rawMessages(
    task,
    snapshot,
    stream,
    segments,
    snapshot.all("read", stream.name).filter(mayHaveIt),
  );
  if (!messages) return undefined;
  return (await loadStreamRejects(task, stream, `(FROM ${messages} WHERE ${inOffsets(at)})`, 1, undefined))[0];
}

async function rawMessages(
  task: ScanTask,
  snapshot: Snapshot,
  stream: StreamSpec,
  segments: readonly Segment[],
  fresh: readonly Batch[],
): Promise<Relation | undefined> {
  const paths = await task.localPaths(segments.flatMap(({ raw }) => raw ?? []));
  const sources = paths.length > 0 ? [parquet(paths)] : [];
  if (fresh.length > 0) {
    const offsets = unionOffsets(fresh.map((batch) => batch.offsets));
    sources.push(carriedRaw(await freshTable(task, snapshot, stream, offsets)).raw(true));
  }
  return sources.length > 0 ? unionAll(sources) : undefined;
}

async function loadStreamRejects(
  task: SqlTask,
  stream: StreamSpec,
  messages: Relation,
  limit: number,
  length: number | undefined,
): Promise<StreamReject[]> {
  const rows = await task.sql.rows(
    `SELECT ${positions}, ${startOf("reject", length)}, strlen(reject), ${startOf("value", length)}, octet_length(value)
    FROM ${messages} WHERE reject IS NOT NULL ORDER BY ${positions} LIMIT ${limit}`,
  );
  return rows.map(([source, partition, offset, reason, reasonBytes, value, valueBytes]) => {
    // A table's tombstone has no value.
    const bytes = Buffer.from((value as DuckDBBlobValue | null)?.bytes ?? []);
    const position = {
      stream: stream.name,
      source: Number(source),
      partition: Number(partition),
      offset: String(offset),
    };
    return {
      ...position,
      reason: String(reason),
      value: bytes.toString(),
      valueBase64: bytes.toString("base64"),
      ...cutOf(streamRejectName(position), {
        reason: sizesOf(reason, reasonBytes),
        value: [bytes.length, Number(valueBytes)],
      }),
    };
  });
}

export async function jobRejects(
  task: ReadTask & CatalogTask,
  job: JobSpec,
  range: Range,
  limit: number,
): Promise<{ total: number; rejects: JobReject[] }> {
  const all = await jobRejectRows(task, job, range);
  const [[total = 0] = []] = await task.sql.numbers(
    `SELECT count(DISTINCT (_id, _time, step, hash(reason, record))) FROM ${all}`,
  );
  const listed = Math.min(total, limit);
  return { total, rejects: listed > 0 ? await loadJobRejects(task, all, limit, fieldLengthMax(task, listed)) : [] };
}

/** The reject that has a time and a digest, with nothing cut. */
export async function wholeJobReject(
  task: ReadTask & CatalogTask,
  job: JobSpec,
  ms: number,
  digest: string,
): Promise<JobReject | undefined> {
  const atTime = await jobRejectRows(task, job, { from: ms, to: ms + 1 });
  return (await loadJobRejects(task, `(FROM ${atTime} WHERE ${digestSql} = ${quote(digest)})`, 1, undefined))[0];
}

/** The rows of both of a job's tables of rejects. One reject can be in both, so callers must remove duplicates. */
async function jobRejectRows(task: ReadTask & CatalogTask, job: JobSpec, range: Range): Promise<Relation> {
  // A row that covers all time is in every range, and so is its reject.
  const times = union([range], until(allTime.from + 1));
  const snapshot = await task.snapshot();
  return unionAll([
    await readResults(task, snapshot, rejectsTable(job), times),
    await readResults(task, snapshot, earlyRejectsTable(job), times),
  ]);
}

async function loadJobRejects(
  task: SqlTask,
  all: Relation,
  limit: number,
  length: number | undefined,
): Promise<JobReject[]> {
  const fields = ["_id", "reason", "record::VARCHAR"].map((field) => `${startOf(field, length)}, strlen(${field})`);
  const rows = await task.sql.rows(
    `SELECT DISTINCT _time // 1000, ${fields}, step, ${digestSql} FROM ${all} ORDER BY 1, 2 LIMIT ${limit}`,
  );
  return rows.map(([ms, id, idBytes, reason, reasonBytes, record, recordBytes, step, digest]) => {
    const { cut } = cutOf(jobRejectName(Number(ms), String(digest)), {
      id: sizesOf(id, idBytes),
      reason: sizesOf(reason, reasonBytes),
      record: sizesOf(record, recordBytes),
    });
    return {
      id: String(id),
      time: formatInstant(Number(ms)),
      step: String(step),
      reason: String(reason),
      record: cut?.bytes.record ? String(record) : JSON.parse(String(record)),
      ...(cut && { cut }),
    };
  });
}

function sizesOf(loaded: DuckDBValue | undefined, storedBytes: DuckDBValue | undefined): [number, number] {
  return [Buffer.byteLength(String(loaded)), Number(storedBytes)];
}
