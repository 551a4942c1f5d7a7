import { allTime } from "../../base/time/ranges.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { savedPartialsTable, savedRejectsTable } from "../../catalog/job/saved-aggregates.ts";
import { schemaIn } from "../../catalog/schemas.ts";
import { signed } from "../../sql/changes.ts";
import { exprSql } from "../../sql/expr-sql.ts";
import { ident, micros, type Relation, unionAll } from "../../sql/text.ts";
import { layersOf, readResults } from "../../storage/results/read-results.ts";
import { savedBy, savedKeyOf, savingAggregatesOf } from "../common/analysis/saved-aggregates.ts";
import type { Evaluation } from "../common/evaluation/evaluation.ts";
import { rejectColumns } from "../common/evaluation/rejects.ts";
import { compacted, mergePartials, partialColumnsOf } from "./partials.ts";
import type { AggregateStep } from "./step.ts";
import { shareOf } from "./step.ts";

// Saved partials are what an aggregate over all time keeps of its expired records. They have its keys and its partial
// columns, each in its `saved` form if it has one. A group may be in several rows.

export function makeSaved(step: AggregateStep, rows: Relation): Relation {
  const columns = partialColumnsOf(step).map(([name, column]) => `${(column.saved ?? column).make} AS ${name}`);
  return byKey(step, columns, rows);
}

export function mergeSaved(step: AggregateStep, saved: Relation): Relation {
  const columns = partialColumnsOf(step).map(([name, column]) => `${(column.saved ?? column).merge(name)} AS ${name}`);
  return byKey(step, columns, compacted(step, step.keys.map(ident), saved));
}

/** With no key, SQL would make a row of no input. */
function byKey({ keys }: AggregateStep, columns: readonly string[], rows: Relation): Relation {
  const grouping = keys.length > 0 ? `GROUP BY ${keys.map(ident)}` : "HAVING count(*) > 0";
  return `(SELECT ${[...keys.map(ident), ...columns]} FROM ${rows} ${grouping})`;
}

/** What a step has saved, if anything, with the `_start` and `_end` of its one window. A shard gets its own groups. */
export async function readSaved(
  { task, snapshot, job }: Evaluation,
  step: AggregateStep,
): Promise<Relation | undefined> {
  const entry = jobIn(snapshot, job);
  if (!entry.saved || step.window.kind !== "all") return undefined;
  const { whole = step, condition } = step[shareOf] ?? {};
  const saved = savedBy(entry, whole);
  if (!saved || saved.pieces.length === 0) return undefined;
  const name = savedPartialsTable(savedKeyOf(whole));
  const table = { job: job.name, name, columns: schemaIn(snapshot, saved.schema) };
  return `(SELECT * EXCLUDE (_time, _id), ${micros(allTime.from)} AS _start, ${micros(allTime.to)} AS _end
    FROM ${await readResults(task, snapshot, table, [allTime])} WHERE ${condition ? exprSql(condition) : "true"})`;
}

/** A step's partials, merged with those that `readSaved` gave. */
export function withSaved(step: AggregateStep, partials: Relation, saved: Relation | undefined): Relation {
  if (!saved) return partials;
  const columns = partialColumnsOf(step).map(([name, column]) => `${column.saved?.restore(name) ?? name} AS ${name}`);
  const restored = `(SELECT ${["_start", "_end", ...step.keys.map(ident), ...columns]} FROM ${saved})`;
  return mergePartials(step, unionAll([partials, restored]));
}

/** The rejects that were made of a job's expired records on their way to its aggregates, as signed rows. */
export async function readSavedRejects({ task, snapshot, job }: Evaluation): Promise<Relation[]> {
  if (!jobIn(snapshot, job).saved) return [];
  const rejects: Relation[] = [];
  for (const step of savingAggregatesOf(job.plan)) {
    const table = { job: job.name, name: savedRejectsTable(savedKeyOf(step)), columns: rejectColumns };
    if (layersOf(snapshot, table, [allTime]).length > 0)
      rejects.push(signed(await readResults(task, snapshot, table, [allTime]), 1));
  }
  return rejects;
}
