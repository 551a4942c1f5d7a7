import type { Progress } from "../../base/progress.ts";
import { persist } from "../../base/supervise.ts";
import { allTime, overlaps, type Range } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Hole } from "../../catalog/entries.ts";
import type { RerunBasis, RerunReport } from "../../catalog/fleet-entries.ts";
import type { Extents } from "../../catalog/jobs/extents.ts";
import { jobIn } from "../../catalog/jobs/read.ts";
import type { Guard } from "../../catalog/leases.ts";
import { unguarded } from "../../catalog/leases.ts";
import { countOffsets, offsetsOf } from "../../catalog/offsets.ts";
import type { Draft } from "../../catalog/snapshot.ts";
import { coverageOf } from "../../catalog/streams/coverage.ts";
import { updateStream } from "../../catalog/streams/read.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import { Workspace } from "../../operators/common/evaluation/operator-state.ts";
import { processesOf, streamsOf } from "../../operators/step.ts";
import type { Runtime } from "../../storage/runtime.ts";
import { Backlog } from "../../storage/source/backlog.ts";
import { Task } from "../../storage/task.ts";
import { type Computed, computeWhole, evaluationOf, publishWhole, replayAll } from "../refresh/compute.ts";
import { Publication } from "../refresh/publication.ts";
import { checkRollback } from "../refresh/versions.ts";
import { vanishedMark } from "../staleness.ts";
import { planRerun, type RerunPlan } from "./plan-rerun.ts";
import { countDifference, swap } from "./swap-rerun.ts";

export interface RerunOrder {
  readonly range: Range;
  readonly dryRun: boolean;
  readonly rollback: boolean;
  readonly spread?: Spread | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
}

/** How a fleet takes part in a re-run. */
export interface Spread {
  chunksMin(): Promise<number>;
  /** Stores a plan, or gives the one that was stored by an earlier try. */
  settle(planned: RerunBasis): Promise<RerunBasis>;
  compute(task: Task, basis: RerunBasis): Promise<{ results: Computed[]; extents: Extents }>;
  /** Throws if it has been cancelled. */
  readonly guard: Guard;
  /** Runs in its last commit. */
  end(draft: Draft, report: RerunReport): void;
}

/** Recomputes a range from nothing, and swaps all of it in with one commit. */
export async function rerun(runtime: Runtime, job: JobSpec, order: RerunOrder): Promise<RerunReport> {
  const { dryRun, rollback, signal } = order;
  const seen = await runtime.catalog.snapshot();
  if (!dryRun) checkRollback(seen, job, rollback);
  const { skipped } = planRerun(seen, job, order.range, Infinity);
  if (!dryRun) await readSkipped(runtime, job, skipped, signal);
  const workspace = new Workspace(runtime);
  const attempt = (): Promise<RerunReport> =>
    Task.run(runtime, signal, (task) => recompute(task, job, workspace, order, skipped));
  return persist(runtime, `re-running "${job.name}"`, signal, attempt).finally(() => workspace.close());
}

async function readSkipped(
  runtime: Runtime,
  job: JobSpec,
  skipped: RerunPlan["skipped"],
  signal: AbortSignal | undefined,
): Promise<void> {
  for (const stream of streamsOf(job.plan)) {
    const wanted = offsetsOf(skipped.get(stream.name) ?? []);
    if (countOffsets(wanted) === 0) continue;
    const reopen = (hole: Hole): Hole =>
      hole.kind === "skipped" && overlaps([hole], wanted[hole.lane] ?? [])
        ? { ...hole, kind: "unread", wanted: true, accepted: undefined }
        : hole;
    await runtime.catalog.commit((draft) =>
      updateStream(draft, stream.name, ({ holes }) => ({ holes: holes.map(reopen) })),
    );
    const backlog = new Backlog(runtime, stream, unguarded);
    await persist(runtime, `reading "${stream.name}"`, signal, () =>
      backlog.drain((holes) => holes.filter((hole) => hole.wanted), signal),
    );
  }
}

async function recompute(
  task: Task,
  job: JobSpec,
  workspace: Workspace,
  order: RerunOrder,
  skipped: RerunPlan["skipped"],
): Promise<RerunReport> {
  const { spread } = order;
  const replays = processesOf(job.plan).length > 0;
  // Every chunk of a replay needs all of its calls, so it stays in one process.
  const chunksMin = spread && !replays ? await spread.chunksMin() : 1;
  const snapshot = await task.snapshot();
  const { skipped: _, ...plan } = planRerun(
    snapshot,
    job,
    order.range,
    task.runtime.memory.bulkRows(job.plan),
    chunksMin,
  );
  const coverage = coverageOf(snapshot, streamsOf(job.plan));
  const planned = { ...plan, coverage, version: jobIn(snapshot, job).version, vanished: vanishedMark(snapshot, job) };
  const basis = (await spread?.settle(planned)) ?? planned;
  const publication = order.dryRun ? undefined : new Publication(task, job.name);
  const evaluation = evaluationOf(task, snapshot, job, basis.coverage, workspace.precautions());
  if (replays) await replayAll(evaluation, workspace, { since: allTime.from }, publication, 0);
  const { results, extents } = await (spread && !replays
    ? spread.compute(task, basis)
    : computeHere(evaluation, basis, order));
  if (publication) {
    for (const computed of results) await publishWhole(job, publication, computed);
    return swap(task, job, order, {
      basis,
      results,
      extents,
      publication,
      skipped,
      workspace,
      replays: evaluation.replays,
    });
  }
  const report = { ...basis.report, ...(await countDifference(task, snapshot, job, results)), dryRun: true };
  if (spread) await task.runtime.catalog.commit((draft) => spread.end(draft, report));
  return report;
}

async function computeHere(
  evaluation: Evaluation,
  { chunks }: RerunBasis,
  { onProgress }: RerunOrder,
): ReturnType<Spread["compute"]> {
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
