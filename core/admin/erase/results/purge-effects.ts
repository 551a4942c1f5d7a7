import { allTime, intersect, type Ranges, since } from "../../../base/time/ranges.ts";
import type { Layer } from "../../../catalog/entries.ts";
import { deliveredRevision } from "../../../catalog/job/changelog.ts";
import { isGivenTable } from "../../../catalog/job/given-table.ts";
import { changesAfter, isFromRerun } from "../../../catalog/job/outbox.ts";
import { jobIn } from "../../../catalog/job/read.ts";
import { schemaId } from "../../../catalog/schemas.ts";
import { rowsTable } from "../../../engine/compute/tables.ts";
import { ErasedRows } from "../../../engine/erase/erased-rows.ts";
import { eraseGivenRows } from "../../../engine/sinks/effects/erase-given-rows.ts";
import { givenColumns, rowFieldsSql } from "../../../engine/sinks/effects/given-row.ts";
import { during, emptyRows, quote, type Relation, unionAll } from "../../../sql/text.ts";
import { readFiles, readResults } from "../../../storage/results/read-results.ts";
import type { StorageTask } from "../../../storage/tasks/task.ts";
import { type Attempt, type JobErasure, retrying } from "./job-erasure.ts";
import { carriedInRows } from "./remove-rows.ts";
import { filesWhere } from "./rewrite-layers.ts";

/** Names one version of a remembered row. Its id alone would also match those that a busy effect goes on adding. */
const version = `coalesce("row"::VARCHAR, _id)`;

/** Takes what was made of erased records out of the rows that a job's effects remember. `times` are where that may be. */
export async function purgeEffects(erasure: JobErasure, times: Ranges): Promise<void> {
  const { job, stream, erasing } = erasure;
  const filter = async (task: StorageTask): Promise<string> => {
    const snapshot = await task.snapshot();
    const attempt = { task, snapshot, erased: new ErasedRows(task, snapshot, stream) };
    const remembered = await everRemembered(attempt, job.name);
    // A withdrawn row has only its id, which keeps an effect with `once` from being called for it again.
    const withdrawn = await attempt.erased.mentioning(`(FROM ${remembered} WHERE "row" IS NULL)`, version, "_id");
    const found = await task.sql.table(
      unionAll([withdrawn, await versionsToRenew(erasure, attempt, remembered, times)]),
    );
    return `${version} IN (FROM ${found.name})`;
  };
  await retrying(erasure, () => eraseGivenRows(erasing.context, job, filter, erasing.signal));
}

/** Every row in the files of any of the job's effects, whether or not it still counts. */
async function everRemembered(attempt: Attempt, job: string): Promise<Relation> {
  const { task, snapshot } = attempt;
  const isGiven = ({ table }: Layer): boolean => isGivenTable(table);
  const layers = [...(await filesWhere(attempt, job, isGiven)), ...snapshot.all("changelog", job).filter(isGiven)];
  const scans = layers.map((entry) => ({ entry, times: [allTime] }));
  return unionAll([emptyRows(givenColumns), ...(await readFiles(task, snapshot, givenColumns, scans, []))]);
}

/** The rows that have an erased value, and those that differ from the job's with no waiting change to explain it. */
async function versionsToRenew(
  erasure: JobErasure,
  { task, snapshot, erased }: Attempt,
  remembered: Relation,
  times: Ranges,
): Promise<Relation> {
  const { job } = erasure;
  const { columns } = job.plan;
  const kept = intersect(times, since(jobIn(snapshot, job).keptFrom));
  const present = `(SELECT _id, ${rowFieldsSql(columns).row} AS "row" FROM ${await readResults(task, snapshot, rowsTable(job), kept)})`;
  const queued = changesAfter(snapshot, job.name, deliveredRevision(snapshot, job.name)).filter(
    (each) => !isFromRerun(each),
  );
  const waiting = await readFiles(
    task,
    snapshot,
    {},
    queued.map((entry) => ({ entry, times: kept })),
    [],
  );

  // A remembered row is a JSON array of its values, its time and its id.
  const carried = carriedInRows(erasure, erased.columns).flatMap(({ column, path: [name = "", ...fields] }) =>
    fields.length === 0 && Object.hasOwn(columns, name)
      ? { column, path: ["row", String(Object.keys(columns).indexOf(name))] }
      : [],
  );
  const asJson = `(SELECT _id, "row"::JSON AS "row" FROM ${remembered} WHERE "schema" = ${quote(schemaId(columns))})`;
  return unionAll([
    await erased.mentioning(remembered, version, '"row"'),
    await erased.carrying(asJson, version, { row: { kind: "json", nullable: true } }, carried),
    `(SELECT ${version} AS _key FROM ${during(`(FROM ${remembered} WHERE "row" IS NOT NULL)`, kept)} ANTI JOIN ${present} USING (_id, "row")
      ANTI JOIN ${unionAll([emptyRows({}), ...waiting])} USING (_id))`,
  ]);
}
