import type { DuckDBBlobValue, DuckDBValue } from "@duckdb/node-api";
import { messageOf } from "../../base/errors.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { decodeHeaders } from "../../ports/headers.ts";
import type { Message } from "../../ports/log.ts";
import { parquet, quote } from "../../sql/text.ts";
import type { CatalogTask, ScanTask } from "../../storage/tasks/task.ts";
import type { Destination } from "./destination.ts";

const bytesOf = (blob: DuckDBValue | undefined): Uint8Array | null => (blob as DuckDBBlobValue | null)?.bytes ?? null;

/** Messages wait on disk until every file has been read, so the log's transaction is short and seldom undone. */
export function toLog(task: ScanTask & CatalogTask, stream: StreamSpec, partition: number | undefined): Destination {
  const { sql } = task;
  const waiting: string[] = [];

  async function* batches(): AsyncIterable<Message[]> {
    for (const path of waiting) {
      for await (const rows of (await sql.run(`FROM ${parquet([path])}`)).yieldRows()) {
        task.signal?.throwIfAborted();
        yield rows.map(([value, key, headers, loggedAt]) => {
          const encoded = bytesOf(headers);
          return {
            value: bytesOf(value),
            key: bytesOf(key) ?? undefined,
            headers: encoded ? decodeHeaders(encoded) : undefined,
            partition,
            loggedAt: loggedAt === null ? undefined : Number(loggedAt),
          };
        });
      }
    }
  }

  return {
    source: 0,
    async take({ messages }) {
      const path = task.newPath();
      await sql.run(
        `COPY (SELECT value, key, headers, epoch_ms("loggedAt") FROM ${messages.name}) TO ${quote(path)} (FORMAT parquet)`,
      );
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
