import { limits } from "../base/limits.ts";
import { formatInstant } from "../base/time/instant.ts";
import { allTime, intersect, type Range, type Ranges, since, size, subtract, union } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import type { Coverage } from "../catalog/entries.ts";
import { jobIn } from "../catalog/job/read.ts";
import { jobOfSource } from "../catalog/job/result-changes.ts";
import { isNeverComputed } from "../catalog/job/slices.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { rewrittenSince } from "../catalog/stream/coverage.ts";
import { expiredHistory, expiredTimes } from "../catalog/stream/holes.ts";
import { batchesIn, streamIn } from "../catalog/stream/read.ts";
import { divide, storedRowCounter } from "../engine/compute/chunks.ts";
import { computeWhole, evaluationOf } from "../engine/compute/compute.ts";
import { replayAll } from "../engine/compute/replay-all.ts";
import { rejectsTable, rowsTable } from "../engine/compute/tables.ts";
import { readTodaysRows } from "../engine/seal/todays-rows.ts";
import { wholeWindows } from "../operators/common/analysis/output-windows.ts";
import { affectedBy } from "../operators/common/analysis/reach.ts";
import { processesOf, streamsOf } from "../operators/common/analysis/tree.ts";
import { OperatorState } from "../operators/common/evaluation/operator-state.ts";
import { decoderOf } from "../plan/stream-spec.ts";
import { differences } from "../sql/differences.ts";
import { emptyRows, parquet, type Relation } from "../sql/text.ts";
import { type ResultTable, readResults } from "../storage/results/read-results.ts";
import type { ResultFile } from "../storage/results/write-results.ts";
import type { ReadTask, ScanTask, WriteTask } from "../storage/tasks/task.ts";
import { type Finding, repairCommand } from "./finding.ts";
import { recomputeResults } from "./repair-results.ts";
import type { JobVerdict } from "./reports.ts";
import type { VerifyContext } from "./verify.ts";

/** A float sum depends on the order of its rows, so two right answers can differ by this share. */
const floatTolerance = 1e-9;

/** Compares each slice with a fresh computation over exactly the offsets that it includes, so a stale one passes. */
export async function checkResults(
  context: VerifyContext,
  task: ScanTask & WriteTask,
  snapshot: Snapshot,
  job: JobSpec,
  unreadable: (source: string) => Ranges,
): Promise<{ readonly verdict: JobVerdict; readonly findings: Finding[] }> {
  const { checks, ...sliceCounts } = planChecks(snapshot, job, unreadable);
  const verdict = { name: job.name, rows: 0, ...sliceCounts };
  const findings: Finding[] = [];
  const countRows = storedRowCounter(snapshot, job.plan, jobIn(snapshot, job).extents);
  for (const { coverage, times } of checks) {
    const evaluation = evaluationOf(task, snapshot, job, coverage);
    const operatorState = new OperatorState(context);
    task.defer(() => operatorState.close());
    if (processesOf(job.plan).length > 0) await replayAll(evaluation, operatorState, { since: allTime.from });
    for (const chunk of divide(job.plan, times, countRows, limits.bulkRowsMax)) {
      await task.scoped(async () => {
        const computed = await computeWhole(evaluation, chunk);
        const storedRows = await readTodaysRows(task, snapshot, job, chunk);
        const storedRejects = await readResults(task, snapshot, rejectsTable(job), chunk);
        const rows = await compare(task, rowsTable(job), storedRows, computed.rows);
        const rejects = await compare(task, rejectsTable(job), storedRejects, computed.rejects);
        verdict.rows += rows.compared;
        for (const comparison of [rows, rejects])
          if (comparison.wrong > 0) findings.push(findingOf(context, job, chunk, comparison));
      });
    }
  }
  return { verdict, findings };
}

/** Output times that can be computed together, since their results include the same records. */
interface Check {
  readonly coverage: Coverage;
  readonly times: Ranges;
}

function planChecks(
  snapshot: Snapshot,
  job: JobSpec,
  unreadable: (source: string) => Ranges,
): { checks: Check[] } & Pick<JobVerdict, "slicesChecked" | "slicesNotChecked"> {
  const entry = jobIn(snapshot, job);
  const byStamp = new Map<number, Check>();
  let slicesChecked = 0;
  let slicesNotChecked = 0;
  for (const { version, coverage, ...slice } of entry.slices) {
    const kept = intersect([slice], since(entry.keptFrom));
    if (kept.length === 0 || isNeverComputed({ coverage })) continue;
    const times =
      coverage && version === job.version ? subtract(kept, beyondChecking(snapshot, job, coverage, unreadable)) : [];
    if (size(times) === size(kept)) slicesChecked++;
    else slicesNotChecked++;
    if (coverage && times.length > 0)
      byStamp.set(coverage.stamp, { coverage, times: union(times, byStamp.get(coverage.stamp)?.times ?? []) });
  }
  return { checks: [...byStamp.values()], slicesChecked, slicesNotChecked };
}

function findingOf(context: VerifyContext, job: JobSpec, chunk: Ranges, { wrong, at, table }: Comparison): Finding {
  return {
    kind: "results",
    source: job.name,
    problem: `${wrong} of the ${table} of "${job.name}" from ${formatInstant(at.from)} to ${formatInstant(at.to)} differ from a fresh computation.`,
    remedy: `Run ${repairCommand}. If it comes back, a function of the job depends on more than its input.`,
    unreadable: [],
    repair: (signal) =>
      recomputeResults(context, job, intersect(wholeWindows(job.plan, [at]), chunk), undefined, signal),
  };
}

/** Output times whose input is no longer what it was at a coverage, or can't be read. */
function beyondChecking(
  snapshot: Snapshot,
  job: JobSpec,
  coverage: Coverage,
  unreadable: (source: string) => Ranges,
): Ranges {
  const entry = jobIn(snapshot, job);
  // A replay reads all of its input, whichever results are wanted of it.
  if (processesOf(job.plan).length > 0 && streamsOf(job.plan).some(({ name }) => unreadable(name).length > 0))
    return [allTime];
  const decoders = streamsOf(job.plan).map(decoderOf);
  const changed = (name: string): Ranges => {
    const stream = streamIn(snapshot, name);
    return union(
      unreadable(jobOfSource(name) ?? name),
      expiredTimes(snapshot)(name),
      rewrittenSince(snapshot, name, coverage),
      stream.holes.flatMap((hole) => (hole.readAt === undefined ? [] : [hole.times])),
      batchesIn(snapshot, name).flatMap((batch) => (decoders.includes(batch.decoder) ? [] : batch.times)),
    );
  };
  return union(
    affectedBy(job.plan, changed, { extents: entry.extents, history: expiredHistory(snapshot) }),
    entry.gaps,
    unreadable(job.name),
  );
}

interface Comparison {
  readonly table: string;
  readonly compared: number;
  /** How many rows differ, and the times that they span. */
  readonly wrong: number;
  readonly at: Range;
}

async function compare(
  task: ReadTask,
  table: ResultTable,
  rows: Relation,
  fresh: ResultFile | undefined,
): Promise<Comparison> {
  const stored = `(SELECT *, count(*) OVER (PARTITION BY _id) AS _copies FROM ${rows})`;
  const wrong = [
    "a._copies > 1",
    "a._time IS DISTINCT FROM b._time",
    ...differences(table.columns, "a", "b", floatTolerance),
  ];
  const [[compared = 0, count = 0, from = 0, last = 0] = []] = await task.sql.numbers(`
    SELECT count(*), count(*) FILTER (wrong), min(first) FILTER (wrong) // 1000, max(last) FILTER (wrong) // 1000
    FROM (SELECT ${wrong.join(" OR ")} AS wrong, least(a._time, b._time) AS first, greatest(a._time, b._time) AS last
      FROM ${stored} a FULL JOIN ${fresh ? parquet([fresh.path]) : emptyRows(table.columns)} b ON a._id = b._id)`);
  return { table: table.name, compared, wrong: count, at: { from, to: last + 1 } };
}
