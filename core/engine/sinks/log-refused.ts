import { formatInstant } from "../../base/time/instant.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Table } from "../../sql/session.ts";
import type { ScanTask } from "../../storage/tasks/task.ts";

const loggedRowsMax = 10;
/** A longer id is cut short in the log. */
const loggedIdLength = 200;

/** Logs the first few rows that a sink refused in one delivery, and how many more there were. */
export async function logRefused(task: ScanTask, job: JobSpec, sink: string, refused: Table): Promise<void> {
  const { logger } = task;
  const subject = `Sink "${sink}" of job "${job.name}"`;
  const remedy = `See "continuum rejects ${job.name}".`;
  const first = await task.sql.rows(
    `SELECT left(_id, ${loggedIdLength}), length(_id) > ${loggedIdLength}, _time // 1000, _deleted, _reason
     FROM ${refused.name} ORDER BY _time, _id LIMIT ${loggedRowsMax}`,
  );
  for (const [idStart, isCut, ms, isDelete, reason] of first) {
    const id = `${idStart}${isCut ? "..." : ""}`;
    const what = `${isDelete ? "to delete " : ""}the row ${id}`;
    logger.warn(
      { job: job.name, sink, id, rowTime: formatInstant(Number(ms)) },
      `${subject} refused ${what}, which is set aside: ${reason} ${remedy}`,
    );
  }
  const others = refused.rows - first.length;
  if (others > 0) logger.warn({ job: job.name, sink }, `${subject} refused ${others} more, also set aside. ${remedy}`);
}
