import type { Progress } from "../../base/progress.ts";
import type { RetryContext } from "../../base/supervise.ts";
import { withRetries } from "../../base/supervise.ts";
import { allTime, type Range } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { RerunBasis, RerunReport } from "../../catalog/cluster/entries.ts";
import type { Extents } from "../../catalog/jobs/extents.ts";
import { jobIn } from "../../catalog/jobs/read.ts";
import type { Guard } from "../../catalog/leases.ts";
import { unguarded } from "../../catalog/leases.ts";
import { countOffsets, offsetsOf } from "../../catalog/offsets.ts";
import type { Draft } from "../../catalog/snapshot.ts";
import { coverageOf } from "../../catalog/streams/coverage.ts";
import { reopenSkipped } from "../../catalog/streams/transitions.ts";
import { bulkRowsOf } from "../../operators/common/analysis/costs.ts";
import { processesOf, streamsOf } from "../../operators/common/analysis/tree.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import type { OperatorStateContext } from "../../operators/common/evaluation/operator-state.ts";
import { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import type { BacklogContext } from "../../storage/source/backlog.ts";
import { Backlog } from "../../storage/source/backlog.ts";
import type { ReadTask, StorageTask } from "../../storage/tasks/task.ts";
import { type Computed, computeWhole, evaluationOf } from "../compute/compute.ts";
import { countDifference } from "../compute/difference.ts";
import { replayAll } from "../compute/replay-all.ts";
import { stageCallsSince } from "../publish/stage-calls.ts";
import { StagedResults } from "../publish/staged-results.ts";
import { vanishedMark } from "../staleness.ts";
import { checkRollback } from "../versions.ts";
import { planRerun, type RerunPlan } from "./plan-rerun.ts";
import { swap } from "./swap-rerun.ts";

/** A re-run may have to read skipped records first, and has operator state of its own. */
export interface RerunContext extends RetryContext, BacklogContext, OperatorStateContext {}

export interface RerunRequest {
  readonly range: Range;
  readonly dryRun: boolean;
  readonly rollback: boolean;
  readonly workers?: RerunWorkers | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
}

/** How a fleet takes part in a re-run. */
export interface RerunWorkers {
  chunksMin(): Promise<number>;
  /** Stores a plan, or gives the one that was stored by an earlier try. */
  storeBasis(planned: RerunBasis): Promise<RerunBasis>;
  compute(task: ReadTask, basis: RerunBasis): Promise<{ results: Computed[]; extents: Extents }>;
  /** Throws if it has been cancelled. */
  readonly guard: Guard;
  /** Runs in its last commit. */
  end(draft: Draft, report: RerunReport): void;
}

/** Recomputes a range from nothing, and swaps all of it in with one commit. */
export async function rerun(context: RerunContext, job: JobSpec, request: RerunRequest): Promise<RerunReport> {
  const { dryRun, rollback, signal } = request;
  const seen = await context.catalog.snapshot();
  if (!dryRun) checkRollback(seen, job, rollback);
  const { skipped } = planRerun(seen, job, request.range, Infinity);
  if (!dryRun) await readSkipped(context, job, skipped, signal);
  const operatorState = new OperatorState(context);
  const attempt = (): Promise<RerunReport> =>
    context.tasks.run(signal, (task) => recompute(task, job, operatorState, request, skipped));
  return withRetries(context, `re-running "${job.name}"`, signal, attempt).finally(() => operatorState.close());
}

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

async function recompute(
  task: StorageTask,
  job: JobSpec,
  operatorState: OperatorState,
  request: RerunRequest,
  skipped: RerunPlan["skipped"],
): Promise<RerunReport> {
  const { workers } = request;
  const replays = processesOf(job.plan).length > 0;
  // Every chunk of a replay needs all of its calls, so it stays in one process.
  const chunksMin = workers && !replays ? await workers.chunksMin() : 1;
  const snapshot = await task.snapshot();
  const { skipped: _, ...plan } = planRerun(snapshot, job, request.range, bulkRowsOf(job.plan, task.memory), chunksMin);
  const coverage = coverageOf(snapshot, streamsOf(job.plan));
  const planned = { ...plan, coverage, version: jobIn(snapshot, job).version, vanished: vanishedMark(snapshot, job) };
  const basis = (await workers?.storeBasis(planned)) ?? planned;
  const evaluation = evaluationOf(task, snapshot, job, basis.coverage, operatorState.fallbacks());
  const staged = new StagedResults(task, job);
  if (replays) {
    const rejects = await replayAll(evaluation, operatorState, { since: allTime.from });
    if (!request.dryRun) await stageCallsSince(evaluation, staged, allTime.from, rejects);
  }
  const { results, extents } = await (workers && !replays
    ? workers.compute(task, basis)
    : computeHere(evaluation, basis, request));
  if (!request.dryRun) {
    for (const computed of results) await staged.replaceResults(computed);
    return swap(task, job, request, {
      basis,
      results,
      extents,
      staged,
      skipped,
      operatorState,
      replays: evaluation.replays,
    });
  }
  const report = { ...basis.report, ...(await countDifference(task, snapshot, job, results)), dryRun: true };
  if (workers) await task.catalog.commit((draft) => workers.end(draft, report));
  return report;
}

async function computeHere(
  evaluation: Evaluation,
  { chunks }: RerunBasis,
  { onProgress }: RerunRequest,
): ReturnType<RerunWorkers["compute"]> {
  const progress = {
    task: `Re-running ${evaluation.job.name}`,
    done: 0,
    total: chunks.reduce((sum, { rows }) => sum + rows, 0),
  };
  const results: Computed[] = [];
  onProgress?.({ ...progress });
  for (const { times, rows } of chunks) {
    results.push(await evaluation.task.scoped(() => computeWhole(evaluation, times)));
    progress.done += rows;
    onProgress?.({ ...progress });
  }
  return { results, extents: evaluation.sessions.extents };
}
