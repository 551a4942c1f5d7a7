import { invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { laneOf, offsetsOf } from "../../catalog/offsets.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { IngestedFile } from "../../serving/reports/reports.ts";
import type { Table } from "../../sql/session.ts";
import { fitsInMemory, segmentBytesOf } from "../../storage/pieces.ts";
import { type Decoded, decode } from "../../storage/source/decode/decode.ts";
import type { Task } from "../../storage/task.ts";
import { fewAtATime } from "./few-at-a-time.ts";
import { matchColumns } from "./match-columns.ts";
import { messageSql } from "./message-sql.ts";
import { normalise } from "./normalise.ts";
import type { DecimalMark } from "./number-formats.ts";
import { tooLarge } from "./reading-errors.ts";
import type { Records } from "./records.ts";

/** About a segment's worth of messages, at the offsets `[from, to)` of partition 0. */
export interface Chunk {
  readonly messages: Table;
  readonly decoded: Decoded;
  readonly from: number;
  readonly to: number;
  readonly bytes: number;
}

export interface Reading {
  readonly source: number;
  readonly firstOffset: number;
  readonly key: string | undefined;
  readonly decimal: DecimalMark | undefined;
  /** The chunk's tables last until it resolves. */
  take(chunk: Chunk): Promise<void>;
}

/** Enough for a first guess at their size, which each chunk corrects, and few enough to hold however wide they are. */
const sampleRows = 64;

/** Turns a file's records into messages and decodes them, a chunk at a time. */
export async function readMessages(
  task: Task,
  stream: StreamSpec,
  records: Records,
  reading: Reading,
): Promise<Omit<IngestedFile, "file">> {
  const { sql } = task;
  const { memory } = task.runtime;
  const { count, unit } = records;
  const { matches, absent } = matchColumns(stream.columns, records);
  if (count === 0) return { accepted: 0, rejected: 0, unit, rejects: [], notes: ["It has no records."] };
  const [[recordBytes = 0] = []] = await sql.numbers(
    `SELECT avg(strlen(record::VARCHAR)) FROM ${records.slice(0, sampleRows)} record`,
  );
  const slice = (from: number, to: number): string => fewAtATime(records.slice(from, to), to - from, recordBytes);
  const { columns, notes } = await normalise(sql, { ...records, slice }, matches, reading.decimal);
  const messagesIn = (from: number, to: number): string =>
    messageSql(records, columns, records.slice(from, to), reading.key);
  const size = "octet_length(value) + coalesce(octet_length(key), 0) + coalesce(octet_length(headers), 0)";
  let [[rowBytes = 1] = []] =
    count > 1 ? await sql.numbers(`SELECT avg(${size}) FROM ${messagesIn(0, sampleRows)}`) : [];
  let rejects: IngestedFile["rejects"][number][] = [];
  let rejected = 0;

  const readChunk = async (from: number, to: number): Promise<void> => {
    const position = `${reading.source}::INTEGER AS _source, 0::INTEGER AS _partition, _row + ${reading.firstOffset} AS _offset`;
    const messages = await sql.table(`(SELECT ${position}, * FROM ${messagesIn(from, to)})`);
    const [[bytes = 0, large, undated] = []] = await sql.numbers(`SELECT sum(${size}),
      min(_line) FILTER (${size} > ${limits.recordBytesMax}), min(_line) FILTER (_undated) FROM ${messages.name}`);
    if (large) throw tooLarge(`The message for ${unit} ${large}`);
    if (undated) {
      throw invalid(
        `The log's timestamp is missing or unreadable on ${unit} ${undated}, and the log would put today's in its place.`,
        "Write it as ISO 8601, or say how to read it with t.timestamp({ unit, format }).",
      );
    }
    rowBytes = bytes / (to - from);
    const raw = `(SELECT _source, _partition, _offset, "loggedAt", key, value, headers FROM ${messages.name})`;
    const decoded = await decode(task, stream, raw);
    const [[faults = 0] = []] = await sql.numbers(`SELECT count(_reject) FROM ${decoded.table}`);
    const shown = [...rejects];
    if (faults > 0 && rejects.length < limits.ingestRejectsShown) {
      const rows = await sql.rows(`SELECT _line, coalesce(_malformed, _reject)
        FROM (SELECT _offset, _reject FROM ${decoded.table} WHERE _reject IS NOT NULL) JOIN ${messages.name} USING (_offset)
        ORDER BY _offset LIMIT ${limits.ingestRejectsShown - rejects.length}`);
      shown.push(...rows.map(([at, reason]) => ({ at: Number(at), reason: String(reason) })));
    }
    if (rejected + faults === count) {
      throw invalid(
        `Every record in it would be rejected. On ${unit} ${shown[0]?.at}: ${shown[0]?.reason}`,
        "Mend the file, or the stream's columns.",
      );
    }
    await reading.take({ messages, decoded, from: reading.firstOffset + from, to: reading.firstOffset + to, bytes });
    // Only now, since a chunk that runs out of memory is read again.
    rejected += faults;
    rejects = shown;
  };
  for (let from = 0, rowsMax = Infinity; from < count; ) {
    const to = Math.min(count, from + rowsMax, from + Math.ceil(segmentBytesOf(memory, stream, rowBytes) / rowBytes));
    const span = { lane: laneOf(reading.source, 0), from: reading.firstOffset + from, to: reading.firstOffset + to };
    const piece = { offsets: offsetsOf([span]), messages: to - from, bytes: (to - from) * rowBytes };
    const fitted = await fitsInMemory(task, stream, piece, () => task.scoped(() => readChunk(from, to)));
    rowsMax = fitted ? 2 * rowsMax : Math.floor(piece.messages / 2);
    if (fitted) from = to;
  }
  const nulls = absent.map((name) => `It has no column "${name}", which is null in every record.`);
  return { accepted: count - rejected, rejected, unit, rejects, notes: [...records.notes, ...nulls, ...notes] };
}
