import { limits } from "../../base/limits.ts";
import { formatInstant } from "../../base/time/instant.ts";
import { allTime, overlaps, type Range, type Ranges, union, until } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { readRejects, rejectsOf } from "../../engine/sinks/sink-rejects.ts";
import { jsonSql } from "../../sql/json-sql.ts";
import { quote, type Relation, structOf, unionAll } from "../../sql/text.ts";
import type { CatalogTask, ReadTask, SqlTask } from "../../storage/tasks/task.ts";
import type { JobReject } from "./reports.ts";

interface Listed {
  readonly total: number;
  readonly rejects: readonly JobReject[];
}

/** A job's own rejects, and after them as many of the rows that its sinks have refused as there is room for. */
export async function withSinkRejects(
  task: ReadTask & CatalogTask,
  job: JobSpec,
  range: Range,
  limit: number,
  own: Listed,
): Promise<Listed> {
  // A row that covers all time is in every range.
  const times = union([range], until(allTime.from + 1));
  const ofSinks = await refusedRows(task, await task.snapshot(), job, times);
  if (ofSinks.length === 0) return own;
  const all = unionAll(ofSinks);
  const [[total = 0] = []] = await task.sql.numbers(`SELECT count(*) FROM ${all}`);
  // A job with many rejects of its own leaves half of the list to its sinks'.
  const room = Math.max(limit - own.rejects.length, Math.floor(limit / 2));
  const refused = await firstRefused(task, all, room);
  return { total: own.total + total, rejects: [...own.rejects.slice(0, limit - refused.length), ...refused] };
}

/** Rows are often refused for being large, so they are chosen by their sizes before any is sorted or loaded. */
async function firstRefused(task: SqlTask, all: Relation, limit: number): Promise<JobReject[]> {
  const order = "ORDER BY _time, _id, sink";
  const sizes = `(SELECT _id, _time, sink, strlen(_id) + coalesce(strlen(record), 0) AS size FROM ${all} ${order} LIMIT ${limit})`;
  const chosen = await task.sql.table(
    `(FROM ${sizes} QUALIFY sum(size) OVER (${order}) - size < ${limits.pageBytesMax})`,
  );
  const rows = await task.sql.rows(
    `SELECT _id, _time // 1000, sink, reason, record FROM ${all} SEMI JOIN ${chosen.name} USING (_id, sink) ${order}`,
  );
  return rows.map(([id, ms, sink, reason, record]) => ({
    id: String(id),
    time: formatInstant(Number(ms)),
    step: `sink ${sink}`,
    sink: String(sink),
    reason: String(reason),
    record: record === null ? null : JSON.parse(String(record)),
  }));
}

/** A relation for each sink that has refused rows at some times. */
async function refusedRows(task: ReadTask, snapshot: Snapshot, job: JobSpec, times: Ranges): Promise<Relation[]> {
  const { columns } = job.plan;
  const record = jsonSql(structOf(columns), { kind: "struct", fields: columns, nullable: false });
  const ofDelete = quote("The row has been withdrawn, and the sink refused to delete it: ");
  const relations: Relation[] = [];
  for (const { name } of job.sinks) {
    const files = rejectsOf(snapshot, job.name, name).filter((file) => overlaps([file.times], times));
    if (files.length === 0) continue;
    const rows = `(SELECT _id, _time, _deleted, _reason, ${record} AS _record FROM ${await readRejects(task, snapshot, job, files, times)})`;
    relations.push(`(SELECT _id, _time, ${quote(name)} AS sink, if(_deleted, ${ofDelete}, '') || _reason AS reason,
      CASE WHEN NOT _deleted THEN _record END AS record FROM ${rows})`);
  }
  return relations;
}
