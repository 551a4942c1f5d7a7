import { conflict } from "../../../base/errors.ts";
import { allTime, intersect, type Ranges } from "../../../base/time/ranges.ts";
import type { JobSpec } from "../../../builder/job.ts";
import { listLayer } from "../../../catalog/job/layers.ts";
import { changesAfter, isFromRerun } from "../../../catalog/job/outbox.ts";
import { renewMemory, sinkIn } from "../../../catalog/job/sinks.ts";
import { noteSchema } from "../../../catalog/schemas.ts";
import { emptyRows, unionAll } from "../../../sql/text.ts";
import { readFiles, readResults } from "../../../storage/results/read-results.ts";
import { storeLayer, writeResults } from "../../../storage/results/write-results.ts";
import type { TaskContext } from "../../../storage/tasks/task-runner.ts";
import { givenRowsSql, givenTable } from "./given-row.ts";

/**
 * For times of which an effect has no memory, though it has been called: notes the ids of the job's rows there as presumed,
 * so that `once` holds for them. Rows with a change that still waits for the effect are left out, since it may be their first.
 */
export function presumeGiven(
  { catalog, tasks }: TaskContext,
  job: string,
  effect: string,
  unknown: Ranges,
  signal: AbortSignal,
): Promise<void> {
  return tasks.run(signal, async (task) => {
    const snapshot = await task.snapshot();
    const { cursor, memory } = sinkIn(snapshot, job, effect);
    const table = givenTable(job, effect);
    const times = intersect(unknown, cursor.given);
    const waiting = changesAfter(snapshot, job, cursor.revision).filter((entry) => !isFromRerun(entry));
    const scans = waiting.map((entry) => ({ entry, times }));
    const changed = unionAll([emptyRows({}), ...(await readFiles(task, snapshot, {}, scans, []))]);
    const rows = await readResults(task, snapshot, { job, name: "rows", columns: {} }, times);
    const known = await readResults(task, snapshot, table, times);
    const ids = `(FROM ${rows} ANTI JOIN ${changed} USING (_id) ANTI JOIN ${known} USING (_id) ORDER BY _time)`;
    const fields = { row: "NULL", schema: "NULL", status: "NULL", withdrawals: "0", epoch: "''", place: "0" };
    const written = await writeResults(
      task,
      table.columns,
      givenRowsSql(ids, { state: "'presumed'", ...fields }),
      "base",
    );
    const base = written && (await storeLayer(task, table, written, "base", [allTime]));
    await catalog.commit((draft) => {
      if (sinkIn(draft, job, effect).memory?.generation !== memory?.generation)
        throw conflict(`What effect "${effect}" of job "${job}" remembers has changed.`);
      noteSchema(draft, table.columns);
      if (base) listLayer(draft, job, base);
      renewMemory(draft, job, effect);
    });
  });
}

/** The first release kept no memory of what its effects were given. This must come before their jobs take in new records. */
export async function presumeGivenInFormat1(context: TaskContext, job: JobSpec, signal: AbortSignal): Promise<void> {
  for (const { name } of job.sinks.filter(({ effect }) => effect)) {
    const entry = (await context.catalog.snapshot()).get("sink", name, job.name);
    if (entry && !entry.memory) await presumeGiven(context, job.name, name, [allTime], signal);
  }
}
