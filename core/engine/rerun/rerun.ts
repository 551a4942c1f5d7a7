import type { Progress } from "../../base/progress.ts";
import type { RetryContext } from "../../base/supervise.ts";
import { withRetries } from "../../base/supervise.ts";
import type { Range } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { RerunBasis, RerunReport } from "../../catalog/cluster/entries.ts";
import type { Extents } from "../../catalog/job/extents.ts";
import { jobIn } from "../../catalog/job/read.ts";
import type { Guard } from "../../catalog/leases.ts";
import { unguarded } from "../../catalog/leases.ts";
import { countOffsets, offsetsOf } from "../../catalog/offsets.ts";
import type { Draft, Snapshot } from "../../catalog/snapshot.ts";
import { reopenSkipped } from "../../catalog/stream/transitions.ts";
import { bulkRowsOf } from "../../operators/common/analysis/costs.ts";
import { processesOf, streamsOf } from "../../operators/common/analysis/tree.ts";
import { vanishedMark } from "../../operators/common/analysis/vanished-mark.ts";
import type { OperatorStateContext } from "../../operators/common/evaluation/operator-state.ts";
import { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import type { CallWorkers } from "../../operators/process/key-groups.ts";
import type { BacklogContext } from "../../storage/source/backlog.ts";
import { Backlog } from "../../storage/source/backlog.ts";
import type { ReadTask, StorageTask } from "../../storage/tasks/task.ts";
import type { ListingOptions } from "../compare/reports.ts";
import { type Computed, evaluationOf } from "../compute/compute.ts";
import { countDifference } from "../compute/difference.ts";
import { StagedResults } from "../publish/staged-results.ts";
import { currentCoverage } from "../status.ts";
import { checkRollback } from "../versions.ts";
import { computeHere } from "./compute-here.ts";
import { listDifference } from "./list-difference.ts";
import { planRerun, type RerunPlan } from "./plan-rerun.ts";
import { previewDownstream } from "./preview-downstream.ts";
import { rerunCalls } from "./rerun-calls.ts";
import { swap } from "./swap-rerun.ts";
import { unpackedAtReach } from "./unpack-reach.ts";

/** A re-run may have to read skipped records first, and has operator state of its own. */
export interface RerunContext extends RetryContext, BacklogContext, OperatorStateContext {}

export interface RerunRequest {
  readonly range: Range;
  readonly dryRun: boolean;
  readonly rollback: boolean;
  /** For a dry run in this process: how to list the rows that would change. Its report then has a `Comparison` too. */
  readonly diff?: ListingOptions | undefined;
  /** The jobs that read this one, by themselves or through others, each after those that it reads. */
  readonly downstream: readonly JobSpec[];
  readonly workers?: RerunWorkers | undefined;
  /** The processes that can make the calls of the job's `process` steps. */
  readonly callWorkers?: CallWorkers | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
}

/** How a fleet takes part in a re-run. */
export interface RerunWorkers {
  /** How many workers there are. */
  count(): Promise<number>;
  /** Stores a plan, or gives the one that was stored by an earlier try. */
  storeBasis(planned: RerunBasis): Promise<RerunBasis>;
  /** Has the workers compute every chunk, and collects their results. */
  compute(task: ReadTask, basis: RerunBasis): Promise<{ results: Computed[]; extents: Extents }>;
  /** Throws if the re-run has been cancelled. */
  readonly guard: Guard;
  /** Records the outcome, in the re-run's last commit. */
  end(draft: Draft, report: RerunReport): void;
}

/** Recomputes a range from nothing, and swaps all of it in with one commit. */
export async function rerun(context: RerunContext, job: JobSpec, request: RerunRequest): Promise<RerunReport> {
  const { dryRun, rollback, signal } = request;
  const snapshot = await context.catalog.snapshot();
  if (!dryRun) checkRollback(snapshot, job, rollback);
  const { skipped } = planRerun(snapshot, job, request.range, Infinity);
  if (!dryRun) await readSkipped(context, job, skipped, signal);
  const operatorState = new OperatorState(context);
  const attempt = (): Promise<RerunReport> =>
    context.tasks.run(signal, (task) => recompute(task, job, operatorState, request, skipped));
  return withRetries(context, `re-running "${job.name}"`, signal, attempt).finally(() => operatorState.close());
}

/** Reads the records that `skipOlderThan` passed over, as far as the log still has them. */
async function readSkipped(
  context: RerunContext,
  job: JobSpec,
  skipped: RerunPlan["skipped"],
  signal: AbortSignal | undefined,
): Promise<void> {
  for (const stream of streamsOf(job.plan)) {
    const wanted = offsetsOf(skipped.get(stream.name) ?? []);
    if (countOffsets(wanted) === 0) continue;
    await context.catalog.commit((draft) => reopenSkipped(draft, stream.name, wanted));
    const backlog = new Backlog(context, stream, unguarded);
    await withRetries(context, `reading "${stream.name}"`, signal, () =>
      backlog.drain((holes) => holes.filter((hole) => hole.wanted), signal),
    );
  }
}

/** One attempt at a re-run: it plans, computes, and then either swaps the results in or only reports on them. */
async function recompute(
  task: StorageTask,
  job: JobSpec,
  operatorState: OperatorState,
  request: RerunRequest,
  skipped: RerunPlan["skipped"],
): Promise<RerunReport> {
  const { workers, callWorkers, dryRun } = request;
  const hasProcessSteps = processesOf(job.plan).length > 0;
  // Every chunk of a job with a `process` step needs all of its calls, so only those are divided, and by key.
  const chunkWorkers = hasProcessSteps ? undefined : workers;
  const workerCount = (await chunkWorkers?.count()) ?? 0;
  const snapshot = await task.snapshot();
  const detailed = await unpackedAtReach(task.pages, snapshot, job, request.range);
  const planned = planBasis(detailed, job, request.range, bulkRowsOf(job.plan, task.memory), workerCount);
  const basis = (await workers?.storeBasis(planned)) ?? planned;

  const evaluation = { ...evaluationOf(task, snapshot, job, basis.coverage, operatorState.fallbacks()), callWorkers };
  const staged = new StagedResults(task, job);
  const scope = { ...basis, range: request.range };
  const calls = hasProcessSteps
    ? await rerunCalls(evaluation, operatorState, job, scope, dryRun ? undefined : staged)
    : "kept";
  const { results, extents } = chunkWorkers
    ? await chunkWorkers.compute(task, basis)
    : await computeHere(task, evaluation, basis, request.onProgress);

  if (dryRun) {
    const difference = request.diff
      ? await listDifference(task, snapshot, job, results, request.diff)
      : await countDifference(task, snapshot, job, results);
    const report: RerunReport = { ...basis.report, dryRun, ...difference };
    const preview = { task, snapshot, operatorState };
    const downstream = await previewDownstream(preview, { job, results }, request.downstream);
    const whole = request.downstream.length > 0 ? { ...report, downstream } : report;
    if (workers) await task.catalog.commit((draft) => workers.end(draft, whole));
    return whole;
  }
  for (const computed of results) await staged.replaceResults(computed);
  const replays = calls === "kept" ? new Map() : evaluation.replays;
  return swap(task, job, request, { basis, results, extents, staged, skipped, operatorState, replays, calls });
}

/** A re-run's basis is its plan, with the records and the version that it was planned for. */
function planBasis(snapshot: Snapshot, job: JobSpec, range: Range, rowsMax: number, workers: number): RerunBasis {
  const { times, chunks, report } = planRerun(snapshot, job, range, rowsMax, workers);
  return {
    times,
    chunks,
    report,
    coverage: currentCoverage(snapshot, job),
    version: jobIn(snapshot, job).version,
    vanished: vanishedMark(snapshot, job.plan),
  };
}
