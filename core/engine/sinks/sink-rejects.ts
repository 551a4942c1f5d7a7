import { assert } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import { takeWhileUnder } from "../../base/take-while-under.ts";
import { allTime, type Ranges } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { SinkEntry, SinkRejects } from "../../catalog/entries.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { type Relation, unionAll } from "../../sql/text.ts";
import { patchMarks, readFiles } from "../../storage/results/read-results.ts";
import type { ReadTask } from "../../storage/tasks/task.ts";

/** A file of rejects is a patch of the job's rows, with one more column. */
export function rejectColumnsOf(job: JobSpec): Schema {
  return { ...job.plan.columns, _reason: { kind: "string", nullable: false } };
}

export function idsOf(files: readonly SinkRejects[]): string[] {
  return files.map(({ id }) => id);
}

export function countRejects(files: readonly SinkRejects[]): number {
  return files.reduce((sum, { rows }) => sum + rows, 0);
}

/** Looks up files of rejects by their ids. */
export function rejectsIn(snapshot: Snapshot, job: string, ids: readonly string[] = []): SinkRejects[] {
  return ids.map((id) => {
    const file = snapshot.get("sinkRejects", id, job);
    assert(file, "a sink's rejects are listed while it names them");
    return file;
  });
}

/** The files of the rows that a sink has refused, and has not taken a later change of. */
export function rejectsOf(snapshot: Snapshot, job: string, sink: string): SinkRejects[] {
  return rejectsIn(snapshot, job, snapshot.get("sink", sink, job)?.rejects);
}

/** A delivery's worth of the files that have not been tried since a retry was last asked for. */
export function nextRetries(files: readonly SinkRejects[], { retryAt = 0 }: Pick<SinkEntry, "retryAt">): SinkRejects[] {
  const due = files.filter(({ triedAt }) => triedAt < retryAt);
  return takeWhileUnder(due, ({ rows }) => rows, limits.deliveryRowsMax);
}

/** The rows of at least one file, with the job's columns as they are now. */
export async function readRejects(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobSpec,
  files: readonly SinkRejects[],
  times: Ranges = [allTime],
): Promise<Relation> {
  const scans = files.map((entry) => ({ entry, times }));
  return unionAll(await readFiles(task, snapshot, rejectColumnsOf(job), scans, patchMarks));
}
