import type { DuckDBBlobValue } from "@duckdb/node-api";
import { unionOffsets } from "../catalog/offsets.ts";
import { earlyRejectsTable, rejectsTable } from "../engine/refresh/compute.ts";
import { readTable } from "../engine/results/read-table.ts";
import type { JobSpec } from "../plan/job.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { positions } from "../sql/decode-sql.ts";
import { parquet, unionAll } from "../sql/text.ts";
import { takeWhileUnder } from "../take-while-under.ts";
import type { Task } from "../task.ts";
import { carriedRaw } from "../tiers/decode.ts";
import { freshTable } from "../tiers/scan.ts";
import { formatInstant } from "../time/instant.ts";
import type { Range } from "../time/ranges.ts";
import type { JobReject, StreamReject } from "./reports.ts";

/** The catalog has only their counts, so only as many raw siblings are fetched as fill the list. */
export async function streamRejects(
  task: Task,
  stream: StreamSpec,
  limit: number,
): Promise<{ total: number; rejects: StreamReject[] }> {
  const snapshot = await task.snapshot();
  const segments = snapshot
    .all("segment", stream.name)
    .filter(({ rejected }) => rejected > 0)
    .sort((a, b) => a.readFrom - b.readFrom);
  const fresh = snapshot.all("read", stream.name).filter(({ rejected }) => rejected > 0);
  const found = segments.reduce((sum, { rejected }) => sum + rejected, 0);
  const needed = takeWhileUnder(segments, ({ rejected }) => rejected, limit);
  const paths = await task.localPaths(needed.flatMap(({ raw }) => raw ?? []));
  const sources = paths.length > 0 ? [parquet(paths)] : [];
  if (found < limit && fresh.length > 0) {
    sources.push(
      carriedRaw(await freshTable(task, snapshot, stream, unionOffsets(fresh.map(({ offsets }) => offsets)))).raw(true),
    );
  }
  const rows =
    sources.length === 0
      ? []
      : await task.sql.rows(
          `SELECT ${positions}, reject, value FROM ${unionAll(sources)} WHERE reject IS NOT NULL ORDER BY ${positions} LIMIT ${limit}`,
        );
  return {
    total: fresh.reduce((sum, { rejected }) => sum + rejected, found),
    rejects: rows.map(([source, partition, offset, reason, value]) => {
      const bytes = Buffer.from((value as DuckDBBlobValue).bytes);
      const position = {
        stream: stream.name,
        source: Number(source),
        partition: Number(partition),
        offset: String(offset),
      };
      return { ...position, reason: String(reason), value: bytes.toString(), valueBase64: bytes.toString("base64") };
    }),
  };
}

export async function jobRejects(
  task: Task,
  job: JobSpec,
  range: Range,
  limit: number,
): Promise<{ total: number; rejects: JobReject[] }> {
  const snapshot = await task.snapshot();
  const tables = [
    await readTable(task, snapshot, rejectsTable(job), [range]),
    await readTable(task, snapshot, earlyRejectsTable(job), [range]),
  ];
  const all = await task.sql.table(`(SELECT DISTINCT * FROM ${unionAll(tables)})`);
  const rows = await task.sql.rows(
    `SELECT _id, _time // 1000, step, reason, record FROM ${all.name} ORDER BY _time, _id LIMIT ${limit}`,
  );
  return {
    total: all.rows,
    rejects: rows.map(([id, time, step, reason, record]) => ({
      id: String(id),
      time: formatInstant(Number(time)),
      step: String(step),
      reason: String(reason),
      record: JSON.parse(String(record)),
    })),
  };
}
