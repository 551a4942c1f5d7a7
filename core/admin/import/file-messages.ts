import { invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { offsetsOf, partitionKeyOf } from "../../catalog/offsets.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { declaredColumns } from "../../plan/stream-spec.ts";
import { plainRowHeader } from "../../ports/format.ts";
import type { IngestedFile } from "../../serving/reports/reports.ts";
import type { Session, Table } from "../../sql/session.ts";
import type { Relation } from "../../sql/text.ts";
import { deleteFound } from "../../storage/erased/find-erased.ts";
import { fitsInMemory, segmentBytesOf } from "../../storage/pieces.ts";
import { decode, type Filtered } from "../../storage/source/decode/decode.ts";
import type { ScanTask } from "../../storage/tasks/task.ts";
import { sampleRows, withBoundedScans } from "./few-at-a-time.ts";
import { matchColumns } from "./match-columns.ts";
import { messageSql, routingOf } from "./message-sql.ts";
import { type NormalisedColumn, normalise } from "./normalise.ts";
import type { DecimalMark } from "./number-formats.ts";
import { tooLarge } from "./reading-errors.ts";
import { describePlace, type Place, placeIn, type Records } from "./records.ts";

/** About a segment's worth of messages, at the offsets `[from, to)` of partition 0. */
export interface Chunk {
  readonly messages: Table;
  readonly decoded: Filtered;
  readonly from: number;
  readonly to: number;
  readonly bytes: number;
  /** Where the user finds the record that has a `_line`. */
  placeOf(line: number): Place;
}

export interface Reading {
  readonly source: number;
  readonly firstOffset: number;
  readonly key: string | undefined;
  readonly decimal: DecimalMark | undefined;
  /** With this many rejects, nothing in the input would be accepted. A table is one input, read in several parts. */
  readonly refusedAt: number;
  /** The chunk's tables last until it resolves. */
  take(chunk: Chunk): Promise<void>;
}

type Reject = IngestedFile["rejects"][number];

/** What the steps that read one file share. */
interface FileRead {
  readonly task: ScanTask;
  readonly stream: StreamSpec;
  readonly records: Records;
  readonly columns: readonly NormalisedColumn[];
  readonly reading: Reading;
}

/** What the chunks so far have shown. */
interface Tally {
  readonly rejected: number;
  readonly dropped: number;
  /** The first few of those, for the report. */
  readonly rejects: readonly Reject[];
  /** The average size of a message in the last chunk, from which the next chunk's length is chosen. */
  readonly messageBytes: number;
}

const messageSize = "octet_length(value) + coalesce(octet_length(key), 0) + coalesce(octet_length(headers), 0)";

/** Turns a file's records into messages and decodes them, a chunk at a time. */
export async function readMessages(
  task: ScanTask,
  stream: StreamSpec,
  records: Records,
  reading: Reading,
): Promise<Omit<IngestedFile, "file">> {
  const { count, unit } = records;
  const { matches, absent } = matchColumns(declaredColumns(stream), records);
  if (count === 0) return { accepted: 0, rejected: 0, unit, rejects: [], notes: ["It has no records."] };
  const scannable = await withBoundedScans(task.sql, records);
  const { columns, notes } = await normalise(task.sql, scannable, matches, reading.decimal);
  const { rejected, dropped, rejects } = await readChunks({ task, stream, records, columns, reading });
  const nulls = absent.map((name) => `It has no column "${name}", which is null in every record.`);
  const counts = { accepted: count - rejected - dropped, rejected, ...(dropped > 0 && { dropped }) };
  return { ...counts, unit, rejects, notes: [...records.notes, ...nulls, ...notes] };
}

/** A chunk that runs out of memory is read again at half the length, and the lengths then grow back. */
async function readChunks(file: FileRead): Promise<Tally> {
  const { task, stream, records, reading } = file;
  const lane = partitionKeyOf(reading.source, 0);
  let tally: Tally = { rejected: 0, dropped: 0, rejects: [], messageBytes: await estimateMessageBytes(file) };
  let rowsMax = Infinity;
  let from = 0;
  while (from < records.count) {
    const { messageBytes } = tally;
    const segmentRows = Math.ceil(segmentBytesOf(task.memory, stream, messageBytes) / messageBytes);
    const rows = Math.min(records.count - from, rowsMax, segmentRows);
    const offset = reading.firstOffset + from;
    const offsets = offsetsOf([{ lane, from: offset, to: offset + rows }]);
    const fitted = await fitsInMemory(task, stream, { offsets, messages: rows, bytes: rows * messageBytes }, () =>
      task.scoped(async () => {
        const { messages, bytes } = await buildMessages(file, from, from + rows);
        tally = { ...tally, messageBytes: bytes / rows };
        const placeOf = (line: number): Place => placeIn(records, line);
        tally = await decodeAndTake(file, { messages, bytes, from: offset, to: offset + rows, placeOf }, tally);
      }),
    );
    rowsMax = fitted ? 2 * rowsMax : Math.floor(rows / 2);
    if (fitted) from += rows;
  }
  return tally;
}

function messagesIn({ stream, records, columns, reading }: FileRead, from: number, to: number): Relation {
  const headers = stream.format ? [plainRowHeader] : [];
  return messageSql(records, columns, records.slice(from, to), routingOf(stream, reading.key), headers);
}

async function estimateMessageBytes(file: FileRead): Promise<number> {
  // A single record is one chunk, whatever its size.
  if (file.records.count === 1) return 1;
  const sample = messagesIn(file, 0, sampleRows);
  const [[average = 1] = []] = await file.task.sql.numbers(`SELECT avg(${messageSize}) FROM ${sample}`);
  return average;
}

/** The messages for the records `[from, to)`. It refuses the file if the log could not hold one as it is. */
async function buildMessages(file: FileRead, from: number, to: number): Promise<{ messages: Table; bytes: number }> {
  const { sql } = file.task;
  const { source, firstOffset } = file.reading;
  const place = (line: number): string => describePlace(file.records.unit, placeIn(file.records, line));
  const position = `${source}::INTEGER AS _source, 0::INTEGER AS _partition, _row + ${firstOffset} AS _offset`;
  const messages = await sql.table(`(SELECT ${position}, * FROM ${messagesIn(file, from, to)})`);
  const [[bytes = 0, firstTooLarge, firstUndated] = []] = await sql.numbers(`SELECT sum(${messageSize}),
    min(_line) FILTER (${messageSize} > ${limits.recordBytesMax}), min(_line) FILTER (_undated) FROM ${messages.name}`);
  if (firstTooLarge) throw tooLarge(`The message for ${place(firstTooLarge)}`);
  if (firstUndated) {
    throw invalid(
      `The log's timestamp is missing or unreadable on ${place(firstUndated)}, and the log would put today's in its place.`,
      "Write it as ISO 8601, or say how to read it with t.timestamp({ unit, format }).",
    );
  }
  return { messages, bytes };
}

/** Hands a chunk to the destination, and returns the tally with its rejects added. */
async function decodeAndTake(file: FileRead, chunk: Omit<Chunk, "decoded">, before: Tally): Promise<Tally> {
  const { task, stream, records, reading } = file;
  const raw = `(SELECT _source, _partition, _offset, "loggedAt", key, value, headers FROM ${chunk.messages.name})`;
  const decoded = await decode(task, stream, { relation: raw });
  const [[rejectedHere = 0] = []] = await task.sql.numbers(`SELECT count(_reject) FROM ${decoded.table}`);
  const rejected = before.rejected + rejectedHere;
  const wanted = Math.min(rejectedHere, limits.ingestRejectsShown - before.rejects.length);
  const rejects = [...before.rejects, ...(await firstRejects(task.sql, { ...chunk, decoded }, wanted))];
  const [first] = rejects;
  if (first && rejected === reading.refusedAt) {
    throw invalid(
      `Every record in it would be rejected. On ${describePlace(records.unit, first)}: ${first.reason}`,
      "Mend the file, or the stream's columns.",
    );
  }
  // A message with an erased value must not reach the log either.
  if (decoded.erased) await deleteFound(task, chunk.messages.name, decoded.erased);
  await reading.take({ ...chunk, decoded });
  return { ...before, rejected, dropped: before.dropped + (decoded.erased?.rows ?? 0), rejects };
}

export async function firstRejects(
  sql: Session,
  { messages, decoded, placeOf }: Chunk,
  count: number,
): Promise<Reject[]> {
  if (count === 0) return [];
  const rows = await sql.rows(`SELECT _line, coalesce(_malformed, _reject)
    FROM (SELECT _offset, _reject FROM ${decoded.table} WHERE _reject IS NOT NULL) JOIN ${messages.name} USING (_offset)
    ORDER BY _offset LIMIT ${count}`);
  return rows.map(([line, reason]) => ({ ...placeOf(Number(line)), reason: String(reason) }));
}
