import type { Schema } from "../../base/schema/data-type.ts";
import { intersect, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { sealedTimes } from "../../catalog/job/seal.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { rowMarks, signed } from "../../sql/changes.ts";
import { differences } from "../../sql/differences.ts";
import { during, inRanges, names, type Relation, unionAll } from "../../sql/text.ts";
import { readResults } from "../../storage/results/read-results.ts";
import type { ReadTask } from "../../storage/tasks/task.ts";
import type { Computed } from "../compute/compute.ts";
import { computedRows } from "../compute/difference.ts";
import { rowsTable } from "../compute/tables.ts";
import { type EarlierEvaluations, floatNoise } from "../publish/earlier-evaluations.ts";
import { type Causes, planCauses, type Recomputation } from "../publish/plan-causes.ts";
import { adjustedTable, adjustmentCauses, causeColumn, causeFlags } from "./tables.ts";
import { readTodaysRows } from "./todays-rows.ts";

/** What working out a job's adjustments uses. `snapshot` has today's answer as it was last stored. */
export interface Adjusting {
  readonly task: ReadTask;
  readonly snapshot: Snapshot;
  readonly job: JobSpec;
  readonly earlier: EarlierEvaluations;
}

/** What a new computation makes of some sealed times. */
export interface Adjusted {
  readonly times: Ranges;
  /** The signed rows that lead from the stored answer to the new one, each with its `_cause`. */
  readonly changes: Relation;
  /** How the new answer differs from the sealed rows, with the columns of `adjustedTable`. */
  readonly rows: Relation;
}

/** Undefined if none of the computed times is sealed, or if today's answer there is the one that is stored. */
export async function adjust(
  context: Adjusting,
  computed: Computed,
  recomputation: Recomputation,
): Promise<Adjusted | undefined> {
  const { task, snapshot, job } = context;
  const entry = jobIn(snapshot, job);
  // Rows that were computed without some of their input are no answer to adjust anything by.
  const times = subtract(intersect(computed.times, sealedTimes(entry)), entry.gaps);
  if (times.length === 0) return undefined;
  const causes = planCauses(snapshot, job, { ...recomputation, times, countsRecordsTakenBack: true });
  const today = computedRows(job, computed, times);
  const changes = await task.sql.table(await changesByCause(context, today, times, causes));
  if (changes.rows === 0) return undefined;

  const sealed = await readResults(task, snapshot, rowsTable(job), times);
  const flagged = unionAll([causeFlags(changes.name), await readResults(task, snapshot, adjustedTable(job), times)]);
  return { times, changes: changes.name, rows: adjustedRows(job.plan.columns, sealed, today, flagged) };
}

/**
 * Goes from the stored answer to today's in two steps: first today's code over the old records, and then the new records.
 * So where both have changed a row, each is charged with its own share.
 */
async function changesByCause(
  { task, snapshot, job, earlier }: Adjusting,
  today: Relation,
  times: Ranges,
  causes: Causes,
): Promise<Relation> {
  const stored = await readTodaysRows(task, snapshot, job, times);
  const withRecords = intersect(times, union(causes.recordsOnly, ...causes.mixed.map((mixed) => mixed.times)));
  const pieces = [during(stored, causes.recordsOnly), during(today, subtract(times, withRecords))];
  for (const mixed of causes.mixed) {
    const wanted = intersect(mixed.times, times);
    if (wanted.length > 0) pieces.push(await earlier.rowsAt(mixed.before, wanted));
  }
  const withoutNewRecords = unionAll(pieces);
  const step = (before: Relation, after: Relation, at: Ranges, cause: string): Relation =>
    `(SELECT *, ${cause} AS _cause FROM ${changesBetween(job.plan.columns, during(before, at), during(after, at))})`;
  const otherCause = `CASE WHEN ${inRanges("_time", causes.erased)} THEN 'erasure' ELSE 'code' END`;
  return unionAll([
    step(stored, withoutNewRecords, subtract(times, causes.recordsOnly), otherCause),
    step(withoutNewRecords, today, withRecords, "'records'"),
  ]);
}

function changesBetween(columns: Schema, before: Relation, after: Relation): Relation {
  return unionAll([signed(rowsNotIn(columns, before, after), -1), signed(rowsNotIn(columns, after, before), 1)]);
}

/** The rows that have no equal among some others. */
function rowsNotIn(columns: Schema, rows: Relation, others: Relation): Relation {
  const differs = ["b._id IS NULL", ...differences(columns, "a", "b", floatNoise)].join(" OR ");
  return `(SELECT a.* FROM ${rows} a LEFT JOIN ${others} b ON a._id = b._id AND a._time = b._time WHERE ${differs})`;
}

/** The rows of `adjustedTable`. `flagged` says which causes have ever changed each row, in any number of rows for each. */
export function adjustedRows(columns: Schema, sealed: Relation, today: Relation, flagged: Relation): Relation {
  const row = [...names(columns), ...rowMarks];
  const differing = unionAll([
    `(SELECT ${row}, false AS _removed FROM ${rowsNotIn(columns, today, sealed)})`,
    `(SELECT ${row}, true AS _removed FROM ${sealed} ANTI JOIN ${today} USING (${rowMarks}))`,
  ]);
  const flags = adjustmentCauses.map(causeColumn).map((flag) => `bool_or(${flag}) AS ${flag}`);
  return `(FROM ${differing} JOIN (SELECT ${[...rowMarks, ...flags]} FROM ${flagged} GROUP BY ALL) USING (${rowMarks}))`;
}
