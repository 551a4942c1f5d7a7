import { allTime, type Ranges } from "../../../base/time/ranges.ts";
import type { Layer } from "../../../catalog/entries.ts";
import { layerIndex } from "../../../catalog/job/layers.ts";
import { renewMemory } from "../../../catalog/job/sinks.ts";
import { noteSchema } from "../../../catalog/schemas.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import type { JobPlan } from "../../../operators/common/evaluation/evaluation.ts";
import { unionAll } from "../../../sql/text.ts";
import { findItems } from "../../../storage/index/read-index.ts";
import { replaceLayers } from "../../../storage/results/compact-results.ts";
import { type ResultTable, readFiles, readResults } from "../../../storage/results/read-results.ts";
import { storeLayer, writeResults } from "../../../storage/results/write-results.ts";
import type { StorageTask } from "../../../storage/tasks/task.ts";
import type { TaskContext } from "../../../storage/tasks/task-runner.ts";
import { rowsTable } from "../../compute/tables.ts";
import { givenTable, rowFieldsSql } from "./given-row.ts";

/** Gives SQL that is true of the remembered rows to erase. It may read `_id`, `_time` and `row`, which is JSON text. */
export type GivenRowsFilter = (task: StorageTask) => Promise<string>;

/** One effect's table while it is being erased from. */
interface Erasing {
  readonly task: StorageTask;
  readonly job: JobPlan;
  readonly effect: string;
  readonly table: ResultTable;
  readonly isErased: string;
}

/**
 * Takes some rows out of what a job's effects remember, and calls none of them. A row that the job still has takes its
 * present values, so that `once` holds for it. The job's results and waiting changes must be rid of those rows first.
 * It can be repeated, and it throws a conflict if it loses a race.
 */
export async function eraseGivenRows(
  { catalog, tasks }: TaskContext,
  job: JobPlan,
  filter: GivenRowsFilter,
  signal: AbortSignal | undefined,
): Promise<void> {
  // A process that calls an effect drops what it has not committed, so it can't bring an erased row back afterwards.
  const { result: effects } = await catalog.commit((draft) => {
    const names = draft.all("sink", job.name).flatMap(({ name, memory }) => (memory ? [name] : []));
    for (const name of names) renewMemory(draft, job.name, name);
    return names;
  });
  for (const effect of effects) {
    await tasks.run(signal, async (task) =>
      eraseFromTable({ task, job, effect, table: givenTable(job.name, effect), isErased: await filter(task) }),
    );
  }
}

/**
 * Looks at each file once. Compaction or a call may copy a row into a new one meanwhile, so it goes on until a round finds
 * nothing. An effect that is busy adds files all the time, so it can't wait until none is new.
 */
async function eraseFromTable(erasing: Erasing): Promise<void> {
  const { task, table } = erasing;
  const seen = new Set<string>();
  for (let hasFound = true; hasFound; ) {
    hasFound = false;
    const snapshot = await task.snapshot();
    const isOfTable = (layer: Layer): boolean => layer.table === table.name;
    const layers = [
      ...(await findItems(task.pages, snapshot, layerIndex(table.job), isOfTable)),
      ...snapshot.all("changelog", table.job).filter(isOfTable),
    ].filter(({ id, ranges }) => ranges.length > 0 && !seen.has(id));
    for (const layer of layers) {
      seen.add(layer.id);
      if (!(await task.scoped(() => holdsErased(erasing, snapshot, layer)))) continue;
      hasFound = true;
      const base = await task.scoped(() => rewrite(erasing, layer.ranges));
      if (base) seen.add(base.id);
    }
  }
}

/** Whether a file has such a row at all, even one that no longer counts. */
async function holdsErased({ task, table, isErased }: Erasing, snapshot: Snapshot, layer: Layer): Promise<boolean> {
  const rows = await readFiles(task, snapshot, table.columns, [{ entry: layer, times: [allTime] }], []);
  return (await task.sql.rows(`SELECT 1 FROM ${unionAll(rows)} WHERE ${isErased} LIMIT 1`)).length > 0;
}

/** Replaces all of the table's layers at some times with one base. */
async function rewrite({ task, job, effect, table, isErased }: Erasing, times: Ranges): Promise<Layer | undefined> {
  const snapshot = await task.snapshot();
  const marked = `(SELECT *, (${isErased}) IS true AS _isErased FROM ${await readResults(task, snapshot, table, times)})`;
  const { row, schema } = rowFieldsSql(job.plan.columns);
  const present = `(SELECT _id, ${row} AS _row FROM ${await readResults(task, snapshot, rowsTable(job), times)})`;
  const isReplaced = `_isErased AND "row" IS NOT NULL`;
  const rows = `(SELECT * REPLACE (
      CASE WHEN ${isReplaced} THEN _row ELSE "row" END AS "row",
      CASE WHEN ${isReplaced} THEN ${schema} ELSE "schema" END AS "schema")
    FROM ${marked} LEFT JOIN ${present} USING (_id) WHERE NOT _isErased OR _row IS NOT NULL ORDER BY _time)`;
  const written = await writeResults(task, table.columns, rows, "base");
  const base = written && (await storeLayer(task, table, written, "base", times));
  await task.catalog.commit((draft) => {
    replaceLayers(draft, snapshot, table, times, base);
    noteSchema(draft, job.plan.columns);
    renewMemory(draft, job.name, effect);
  });
  return base;
}
