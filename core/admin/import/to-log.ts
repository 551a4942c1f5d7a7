import type { DuckDBBlobValue, DuckDBValue } from "@duckdb/node-api";
import { invalid, messageOf } from "../../base/errors.ts";
import { rowReader } from "../../base/schema/values.ts";
import { declaredColumns, type StreamSpec } from "../../plan/stream-spec.ts";
import type { Encode } from "../../ports/format.ts";
import { decodeHeaders } from "../../ports/headers.ts";
import type { Message } from "../../ports/log.ts";
import { ident, parquet, quote } from "../../sql/text.ts";
import { messagesOf, type Routing } from "../../storage/source/append.ts";
import type { CatalogTask, ScanTask } from "../../storage/tasks/task.ts";
import type { Destination } from "./destination.ts";
import { type Chunk, firstRejects } from "./file-messages.ts";
import { describePlace } from "./records.ts";

const bytesOf = (blob: DuckDBValue | undefined): Uint8Array | null => (blob as DuckDBBlobValue | null)?.bytes ?? null;

/** What is kept of each chunk until every file has been read, and how that becomes messages. */
interface Staging {
  select(chunk: Chunk): Promise<string> | string;
  messagesOf(rows: readonly DuckDBValue[][]): AsyncIterable<Message[]> | Iterable<Message[]>;
}

export function jsonMessages(partition: number | undefined): Staging {
  const toMessage = ([value, key, headers, loggedAt]: DuckDBValue[]): Message => {
    const encoded = bytesOf(headers);
    return {
      value: bytesOf(value),
      key: bytesOf(key) ?? undefined,
      headers: encoded ? decodeHeaders(encoded) : undefined,
      partition,
      loggedAt: loggedAt === null ? undefined : Number(loggedAt),
    };
  };
  return {
    select: ({ messages }) => `SELECT value, key, headers, epoch_ms("loggedAt") FROM ${messages.name}`,
    messagesOf: (rows) => [rows.map(toMessage)],
  };
}

/** For a topic that has a format. A record that doesn't fit its columns can't be encoded, so it refuses the files. */
export function encodedRows({ sql }: ScanTask, stream: StreamSpec, routing: Routing, encode: Encode): Staging {
  const columns = declaredColumns(stream);
  const read = rowReader(columns);
  let count = 0;
  return {
    async select(chunk) {
      const [reject] = await firstRejects(sql, chunk, 1);
      if (!reject) return `SELECT ${Object.keys(columns).map(ident)} FROM ${chunk.decoded.table} ORDER BY _offset`;
      throw invalid(
        `The record on ${describePlace("line or row", reject)} can't be written in the stream's format, so nothing was ingested. ${reject.reason}`,
        "Mend the file, or add --archive, which keeps such a record as a reject.",
      );
    },
    messagesOf(rows) {
      count += rows.length;
      return messagesOf(stream, rows.map(read), routing, encode, count - rows.length + 1);
    },
  };
}

/** Records wait on disk until every file has been read, so the log's transaction is short and seldom undone. */
export function toLog(task: ScanTask & CatalogTask, stream: StreamSpec, staging: Staging): Destination {
  const { sql } = task;
  const waiting: string[] = [];

  async function* batches(): AsyncIterable<Message[]> {
    for (const path of waiting) {
      for await (const rows of (await sql.run(`FROM ${parquet([path])}`)).yieldRows()) {
        task.signal?.throwIfAborted();
        yield* staging.messagesOf(rows);
      }
    }
  }

  return {
    source: 0,
    async take(chunk) {
      const path = task.newPath();
      await sql.run(`COPY (${await staging.select(chunk)}) TO ${quote(path)} (FORMAT parquet)`);
      waiting.push(path);
    },
    async commit(check, note) {
      if (waiting.length === 0) return;
      check(await task.catalog.snapshot());
      await (await task.logOf(stream)).append(stream.topic, batches());
      // The records are in, and reporting a failure now would invite a second copy.
      await task.catalog.commit(note).catch((error: unknown) => {
        const message = `The files were appended, but won't be noticed if given again: ${messageOf(error)}`;
        task.logger.warn({ stream: stream.name }, message);
      });
    },
  };
}
