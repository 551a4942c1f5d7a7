import { formatInstant, formatRange, type TimeRange } from "../../base/time/instant.ts";
import { intersect, type Range, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { sealedTimes, sealedTo } from "../../catalog/job/seal.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { compareRows } from "../../engine/compare/compare-rows.ts";
import { differsExactly } from "../../engine/compare/pair-rows.ts";
import { zoneOf } from "../../engine/compare/plan-zone.ts";
import type { Comparison, ListingOptions, RowChange } from "../../engine/compare/reports.ts";
import { divide, storedRowCounter } from "../../engine/compute/chunks.ts";
import { computeWhole } from "../../engine/compute/compute.ts";
import { rowsTable } from "../../engine/compute/tables.ts";
import { EarlierEvaluations } from "../../engine/publish/earlier-evaluations.ts";
import { type Adjusting, adjust } from "../../engine/seal/adjust.ts";
import { checkFitsSeal } from "../../engine/seal/check-new-code.ts";
import { adjustedTable, adjustmentCauses, causeColumn } from "../../engine/seal/tables.ts";
import { needingVanished, stalenessOf } from "../../engine/staleness.ts";
import { currentCoverage, firstApplying, inputStatus, todaysStatus } from "../../engine/status.ts";
import { bulkRowsOf } from "../../operators/common/analysis/costs.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import type { Status } from "../../ports/sink.ts";
import { rowMarks } from "../../sql/changes.ts";
import { quote, type Relation, unionAll } from "../../sql/text.ts";
import { readResults } from "../../storage/results/read-results.ts";
import type { ScanTask, StorageTask } from "../../storage/tasks/task.ts";
import { incompleteIn } from "./query.ts";

/** `before` is the sealed row, and `after` is today's answer. */
export interface RowAdjustment extends RowChange {
  /** `records`, `code` or `erasure`, or several of them, as in `records and code`. */
  readonly cause: string;
}

export interface AdjustmentsReport extends Comparison<RowAdjustment> {
  /** The time before which the job's rows are sealed. Null if none are. */
  readonly sealedTo: string | null;
  readonly byCause: Readonly<Record<string, number>>;
  /** Sealed times at which there may be more differences than these, with the status of today's answer there. */
  readonly unsettled: readonly (TimeRange & { readonly status: Status })[];
}

/** How today's answer differs from a job's sealed rows. Where the stored answer is behind, it is computed and not kept. */
export async function adjustmentsReport(
  task: StorageTask,
  job: JobSpec,
  operatorState: OperatorState,
  range: Range,
  listing: ListingOptions<RowAdjustment>,
): Promise<AdjustmentsReport> {
  const snapshot = await task.snapshot();
  checkFitsSeal(snapshot, job);
  const entry = jobIn(snapshot, job);
  const times = intersect(sealedTimes(entry), [range]);
  const behind = intersect(timesBehind(snapshot, job), times);
  const earlier = new EarlierEvaluations(task, snapshot, job, operatorState);
  const adjusted = await adjustedRows({ task, snapshot, job, earlier }, times, behind);

  const causes = adjustmentCauses.map((cause) => `CASE WHEN ${causeColumn(cause)} THEN ${quote(cause)} END`);
  const { name: today } = await task.sql.table(`(SELECT *, concat_ws(' and ', ${causes}) AS _cause FROM ${adjusted})`);
  const sealed = await readResults(task, snapshot, rowsTable(job), times);
  const { columns } = job.plan;
  const { comparison, byLabel } = await compareRows(
    task.sql,
    {
      before: { rows: `(FROM ${sealed} JOIN (SELECT ${rowMarks}, _cause FROM ${today}) USING (${rowMarks}))`, columns },
      after: { rows: `(FROM ${today} WHERE NOT _removed)`, columns },
      key: rowMarks.toReversed(),
      differs: differsExactly(Object.keys(columns)),
      label: { name: "cause", sql: "coalesce(_after._cause, _before._cause)" },
      zone: zoneOf(job.plan),
    },
    listing,
  );
  return {
    sealedTo: sealedTimes(entry).length > 0 ? formatInstant(sealedTo(entry)) : null,
    byCause: byLabel,
    unsettled: unsettledTimes(snapshot, job, times, behind),
    ...comparison,
  };
}

/** The times at which the stored answer lacks records or is an earlier version's, and whose input is still there. */
function timesBehind(snapshot: Snapshot, job: JobSpec): Ranges {
  const entry = jobIn(snapshot, job);
  const slices = stalenessOf(snapshot, job.plan, entry, currentCoverage(snapshot, job));
  const behind = slices.map(({ slice, stale }) => (slice.version === job.version ? stale : [slice]));
  return subtract(union(...behind), union(needingVanished(snapshot, job.plan, entry), entry.gaps));
}

/** The rows of `adjustedTable` at some times, as a refresh of those that are `behind` would leave them. */
async function adjustedRows(context: Adjusting & { task: ScanTask }, times: Ranges, behind: Ranges): Promise<Relation> {
  const { task, snapshot, job, earlier } = context;
  const { extents } = jobIn(snapshot, job);
  const coverage = currentCoverage(snapshot, job);
  const countRows = storedRowCounter(snapshot, job.plan, extents);
  const pieces: Relation[] = [];
  let unchanged = times;
  for (const chunk of divide(job.plan, behind, countRows, bulkRowsOf(job.plan, task.memory))) {
    const evaluation = await earlier.evaluationAt(coverage);
    const computed = await computeWhole(evaluation, chunk);
    const recomputation = { times: chunk, coverage, extents: evaluation.sessions.extents, isRerun: false };
    const adjusted = await adjust(context, computed, recomputation);
    if (!adjusted) continue;
    pieces.push(adjusted.rows);
    unchanged = subtract(unchanged, adjusted.times);
  }
  return unionAll([await readResults(task, snapshot, adjustedTable(job), unchanged), ...pieces]);
}

function unsettledTimes(
  snapshot: Snapshot,
  job: JobSpec,
  times: Ranges,
  computed: Ranges,
): AdjustmentsReport["unsettled"] {
  const today = todaysStatus(snapshot, job);
  const input = inputStatus(snapshot, job.plan, jobIn(snapshot, job).extents);
  const map = firstApplying({
    ...today,
    stale: union(input.stale, subtract(today.stale, computed)),
    outdated: union(input.outdated, subtract(today.outdated, computed)),
  });
  return times
    .flatMap((range) => incompleteIn(map, range, range.from, range.to))
    .map(({ times: range, status }) => ({ ...formatRange(range), status }));
}
