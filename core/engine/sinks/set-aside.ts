import type { JobSpec } from "../../builder/job.ts";
import type { SinkRejects } from "../../catalog/entries.ts";
import { schemaId } from "../../catalog/schemas.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { Table } from "../../sql/session.ts";
import { inRanges, type Relation, unionAll } from "../../sql/text.ts";
import { writeResults } from "../../storage/results/write-results.ts";
import type { ReadTask, WriteTask } from "../../storage/tasks/task.ts";
import { countRejects, readRejects, rejectColumnsOf } from "./sink-rejects.ts";

/** A file of rejects with this many rows or bytes is merged with no other, so that rewriting it stays quick. */
const fullRows = 50_000;
const fullBytes = 4 * 2 ** 20;
/** More rejects than this in one file go to the store, however well they compress. */
const inlineRowsMax = 1000;

/** What a delivery does to a sink's rejects. */
interface Outcome {
  /** The sink's files of rejects from before the delivery, less those that it tried again. */
  readonly earlier: readonly SinkRejects[];
  /** All of the delivery's changes. Each replaces the reject with its id, if there is one. */
  readonly offered: Table;
  readonly refused: Table | undefined;
}

/** A sink's files of rejects after a delivery. Those that it doesn't touch are left as they are. */
export async function rewriteRejects(
  task: WriteTask,
  snapshot: Snapshot,
  job: JobSpec,
  { earlier, offered, refused }: Outcome,
): Promise<SinkRejects[]> {
  const touched = await filesTouched(task, snapshot, job, earlier, offered);
  const withoutOffered = async (files: readonly SinkRejects[]): Promise<Relation[]> =>
    files.length > 0
      ? [`(FROM ${await readRejects(task, snapshot, job, files)} ANTI JOIN ${offered.name} USING (_id))`]
      : [];

  const written: SinkRejects[] = [];
  for (const file of touched.filter(isFull))
    written.push(...(await writeRejects(task, job, await withoutOffered([file]), file.triedAt)));

  const merged = planMerge(earlier, touched, refused?.rows ?? 0);
  const added = refused ? [refused.name] : [];
  const triedAt = Math.min(snapshot.stamp, ...merged.map((file) => file.triedAt));
  written.push(...(await writeRejects(task, job, [...added, ...(await withoutOffered(merged))], triedAt)));

  return [...earlier.filter((file) => !touched.includes(file) && !merged.includes(file)), ...written];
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
    if (!touched.includes(file) && file.rows <= 2 * (newRows + countRejects(merged))) merged.push(file);
  return merged;
}

/** One file, or none if there are no rows. */
async function writeRejects(
  task: WriteTask,
  job: JobSpec,
  relations: readonly Relation[],
  triedAt: number,
): Promise<SinkRejects[]> {
  const columns = rejectColumnsOf(job);
  const written = relations.length > 0 && (await writeResults(task, columns, unionAll(relations), "patch"));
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
