import type { Snapshot } from "../catalog/snapshot.ts";
import { readRejects, rejectsOf } from "../engine/sinks/sink-rejects.ts";
import type { JobSpec } from "../plan/job.ts";
import { jsonSql } from "../sql/json-sql.ts";
import { quote, type Relation, structOf, unionAll } from "../sql/text.ts";
import type { Task } from "../task.ts";
import { formatInstant } from "../time/instant.ts";
import { overlaps, type Range } from "../time/ranges.ts";
import type { JobReject } from "./reports.ts";
import { firstRows } from "./row-page.ts";

interface Listed {
  readonly total: number;
  readonly rejects: readonly JobReject[];
}

/** A job's own rejects, and after them as many of the rows that its sinks have refused as there is room for. */
export async function withSinkRejects(
  task: Task,
  job: JobSpec,
  range: Range,
  limit: number,
  own: Listed,
): Promise<Listed> {
  const ofSinks = await refusedRows(task, await task.snapshot(), job, range);
  if (ofSinks.length === 0) return own;
  const all = unionAll(ofSinks);
  const [[total = 0] = []] = await task.sql.numbers(`SELECT count(*) FROM ${all}`);
  // A job with many rejects of its own leaves half of the list to its sinks'.
  const room = Math.max(limit - own.rejects.length, Math.floor(limit / 2));
  const { values } = await firstRows(task.sql, all, "_time, _id, sink", room);
  const refused = values.map(([id, time, sink, reason, record]) => ({
    id: String(id),
    time: formatInstant(Number((time as bigint) / 1000n)),
    step: `sink ${sink}`,
    sink: String(sink),
    reason: String(reason),
    record: record === null ? null : JSON.parse(String(record)),
  }));
  return { total: own.total + total, rejects: [...own.rejects.slice(0, limit - refused.length), ...refused] };
}

/** A relation for each sink that has refused rows in a range. */
async function refusedRows(task: Task, snapshot: Snapshot, job: JobSpec, range: Range): Promise<Relation[]> {
  const { columns } = job.plan;
  const record = jsonSql(structOf(columns), { kind: "struct", fields: columns, nullable: false });
  const ofDelete = quote("The row has been withdrawn, and the sink refused to delete it: ");
  const relations: Relation[] = [];
  for (const { name } of job.sinks) {
    const files = rejectsOf(snapshot, job.name, name).filter(({ times }) => overlaps([times], [range]));
    if (files.length === 0) continue;
    const rows = `(SELECT _id, _time, _deleted, _reason, ${record} AS _record FROM ${await readRejects(task, snapshot, job, files, [range])})`;
    relations.push(`(SELECT _id, _time, ${quote(name)} AS sink, if(_deleted, ${ofDelete}, '') || _reason AS reason,
      CASE WHEN NOT _deleted THEN _record END AS record FROM ${rows})`);
  }
  return relations;
}
