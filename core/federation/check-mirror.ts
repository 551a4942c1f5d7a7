import { invalid } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import type { Ranges } from "../base/time/ranges.ts";
import type { MirrorJob } from "../builder/job-graph.ts";
import { resultsSource } from "../catalog/job/result-changes.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { sourceBuckets } from "../catalog/source-buckets.ts";
import { rowsTable } from "../engine/compute/tables.ts";
import type { MirrorStep } from "../operators/mirror/step.ts";
import { ident, type Relation, unionAll } from "../sql/text.ts";
import { readResults } from "../storage/results/read-results.ts";
import type { ReadTask } from "../storage/tasks/task.ts";
import { checkAgreement } from "./chains.ts";
import type { AnswerOf } from "./messages.ts";
import { exportText } from "./sources.ts";
import { newestPart } from "./time-parts.ts";

/** Refuses an export whose columns or time are not what the table declares. */
export function checkDeclaration(what: string, { columns, time }: MirrorStep, found: AnswerOf<"changes">): void {
  if (time !== undefined && found.coversAllTime)
    throw invalid(`The rows of ${what} cover all time, so "${time}" is not their time.`, 'Leave out "time".');
  if (time === undefined && !found.coversAllTime) {
    throw invalid(
      `The rows of ${what} each have a time, and the table names none.`,
      found.time === null ? 'Name the column that holds it in "time".' : `Add time: "${found.time}".`,
    );
  }
  checkAgreement(what, time === undefined ? { columns } : { columns, time }, found);
}

/** Refuses rows that belie the table's time or key. At the `current` times, the stored rows are as recent as these. */
export async function checkRows(
  task: ReadTask,
  snapshot: Snapshot,
  job: MirrorJob,
  rows: Relation,
  current: Ranges,
): Promise<void> {
  await checkTime(task, job.plan, rows);
  const { keys, time } = job.plan;
  // Rows at other times can share a key only if it lacks the time. We look at the newest of them and no more, so that
  // the cost doesn't grow with history.
  const hasTime = time !== undefined && keys.includes(time);
  const buckets = hasTime ? [] : sourceBuckets(snapshot, resultsSource(job.name));
  const others = hasTime ? [] : newestPart(buckets, current, limits.siteCopyRowsMax);
  await checkKey(task, job.plan, [rows, await readResults(task, snapshot, rowsTable(job), others)]);
}

async function checkTime({ sql }: ReadTask, { remote, time }: MirrorStep, rows: Relation): Promise<void> {
  if (time === undefined) return;
  const wrong = await sql.rows(`SELECT 1 FROM ${rows} WHERE epoch_us(${ident(time)}) IS DISTINCT FROM _time LIMIT 1`);
  if (wrong.length === 0) return;
  throw invalid(
    `In "${exportText(remote)}", column "${time}" is not the time that its job gives each row.`,
    'Name the column that is in "time": the start of the row\'s window, or the event time of its record.',
  );
}

async function checkKey({ sql }: ReadTask, { remote, keys }: MirrorStep, parts: readonly Relation[]): Promise<void> {
  const key = keys.map(ident);
  const all = unionAll(parts.map((rows) => `(SELECT ${key} FROM ${rows})`));
  const [repeated] = await sql.rows(
    `SELECT count(*), ${key.map((column) => `${column}::VARCHAR`)} FROM ${all} GROUP BY ${key} HAVING count(*) > 1 LIMIT 1`,
  );
  if (!repeated) return;
  const [count, ...values] = repeated;
  const spelt = keys.map((column, at) => `${column} ${JSON.stringify(values[at])}`).join(" and ");
  throw invalid(
    `The key of "${exportText(remote)}" is not unique: ${count} rows have ${spelt}.`,
    'Put in "key" every column that tells its rows apart: for an aggregate, the start of its window and all that it groups by.',
  );
}
