import { formatInstant } from "../../base/time/instant.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { SinkRejects } from "../../catalog/entries.ts";
import { schemaId } from "../../catalog/schemas.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { Table } from "../../sql/session.ts";
import { inRanges, type Relation, unionAll } from "../../sql/text.ts";
import { writeResults } from "../../storage/results/write-results.ts";
import type { ReadTask, ScanTask, WriteTask } from "../../storage/tasks/task.ts";
import { readRejects, rejectColumnsOf, rowsIn } from "./sink-rejects.ts";

/** A file of rejects with this many rows or bytes is merged with no other, so that rewriting it stays quick. */
const fullRows = 50_000;
const fullBytes = 4 * 2 ** 20;
/** More rejects than this in one file go to the store, however well they compress. */
const inlineRowsMax = 1000;
/** The log names this many of a delivery's refused rows, by this much of their ids, and counts the rest. */
const loggedRowsMax = 10;
const loggedIdLength = 200;

/** What a delivery does to a sink's rejects. */
interface Outcome {
  /** The files from before it, less those that it tried again. */
  readonly standing: readonly SinkRejects[];
  /** All of its changes. Each replaces the reject with its id, if there is one. */
  readonly offered: Table;
  readonly refused: Table | undefined;
}

/** A sink's files of rejects after a delivery. Those that it doesn't touch are left as they are. */
export async function rewriteRejects(
  task: WriteTask,
  snapshot: Snapshot,
  job: JobSpec,
  { standing, offered, refused }: Outcome,
): Promise<SinkRejects[]> {
  const touched = await filesTouched(task, snapshot, job, standing, offered);
  const remainsOf = async (files: readonly SinkRejects[]): Promise<Relation[]> =>
    files.length > 0
      ? [`(FROM ${await readRejects(task, snapshot, job, files)} ANTI JOIN ${offered.name} USING (_id))`]
      : [];

  const written: SinkRejects[] = [];
  for (const file of touched.filter(isFull))
    written.push(...(await writeRejects(task, job, await remainsOf([file]), file.triedAt)));

  const merged = planMerge(standing, touched, refused?.rows ?? 0);
  const added = refused ? [refused.name] : [];
  const triedAt = Math.min(snapshot.stamp, ...merged.map((file) => file.triedAt));
  written.push(...(await writeRejects(task, job, [...added, ...(await remainsOf(merged))], triedAt)));

  return [...standing.filter((file) => !touched.includes(file) && !merged.includes(file)), ...written];
}

function isFull({ rows, file }: SinkRejects): boolean {
  return rows >= fullRows || file.bytes >= fullBytes;
}

/** The files that hold a row which the delivery changes. Only those with a row at one of its times are read. */
async function filesTouched(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobSpec,
  files: readonly SinkRejects[],
  offered: Table,
): Promise<SinkRejects[]> {
  if (files.length === 0) return [];
  const counts = files.map(({ times }) => `count_if(${inRanges("_time", [times])})`);
  const [changesAtItsTimes = []] = await task.sql.numbers(`SELECT ${counts} FROM ${offered.name}`);
  const touched: SinkRejects[] = [];
  for (const file of files.filter((_, at) => (changesAtItsTimes[at] ?? 0) > 0)) {
    const rejects = await readRejects(task, snapshot, job, [file]);
    const found = await task.sql.rows(`SELECT 1 FROM ${rejects} SEMI JOIN ${offered.name} USING (_id) LIMIT 1`);
    if (found.length > 0) touched.push(file);
  }
  return touched;
}

/**
 * The files to write as one with the new rejects: those that must be rewritten anyway, and any that is at most twice
 * the size of the rest. Each file that is not full is then over twice the size of the next, so they are few.
 */
function planMerge(files: readonly SinkRejects[], touched: readonly SinkRejects[], newRows: number): SinkRejects[] {
  const small = files.filter((file) => !isFull(file)).sort((a, b) => a.rows - b.rows);
  const merged = small.filter((file) => touched.includes(file));
  for (const file of small)
    if (!touched.includes(file) && file.rows <= 2 * (newRows + rowsIn(merged))) merged.push(file);
  return merged;
}

/** One file, or none if there are no rows. */
async function writeRejects(
  task: WriteTask,
  job: JobSpec,
  parts: readonly Relation[],
  triedAt: number,
): Promise<SinkRejects[]> {
  const columns = rejectColumnsOf(job);
  const written = parts.length > 0 && (await writeResults(task, columns, unionAll(parts), "patch"));
  if (!written) return [];
  const { path, rows, times } = written;
  const folder = `jobs/${job.name}/sink-rejects`;
  const files =
    rows > inlineRowsMax
      ? await task.upload([{ path, folder, ending: ".parquet", cached: true }])
      : [await task.storeFile(path, folder)];
  return files.map((file) => ({
    id: task.newId(),
    rows,
    times,
    triedAt,
    schema: schemaId(columns),
    file,
  }));
}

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
