import { conflict } from "../../base/errors.ts";
import { intersect, overlaps, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { RerunBasis, RerunReport } from "../../catalog/cluster/entries.ts";
import type { Extents } from "../../catalog/job/extents.ts";
import { addExtents } from "../../catalog/job/extents.ts";
import { jobIn } from "../../catalog/job/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { affectedBy } from "../../operators/common/analysis/reach.ts";
import { processesOf } from "../../operators/common/analysis/tree.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import type { ScanTask, StorageTask, WriteTask } from "../../storage/tasks/task.ts";
import { type Computed, computeWhole, evaluationOf } from "../compute/compute.ts";
import { countDifference } from "../compute/difference.ts";
import { replayAll, timerMarksAfter } from "../compute/replay-all.ts";
import { changeRecorder } from "../publish/change-recorder.ts";
import { behindFence, raiseFence } from "../publish/fence.ts";
import { publish } from "../publish/publish.ts";
import { stageCallsSince } from "../publish/stage-calls.ts";
import { StagedResults } from "../publish/staged-results.ts";
import { currentEntry, makeCurrent } from "../versions.ts";
import { type Overtaken, planOvertaken } from "./overtaken.ts";
import type { RerunPlan } from "./plan-rerun.ts";
import type { RerunRequest } from "./rerun.ts";
import type { CallsOutcome } from "./rerun-calls.ts";

/** What a re-run has computed and staged, and has yet to publish. */
interface Recomputed {
  readonly basis: RerunBasis;
  readonly results: readonly Computed[];
  readonly extents: Extents;
  readonly staged: StagedResults;
  readonly skipped: RerunPlan["skipped"];
  readonly operatorState: OperatorState;
  /** The calls that are to replace the saved ones. There are none if those came out the same. */
  readonly replays: Evaluation["replays"];
  readonly calls: CallsOutcome;
}

/**
 * Puts a re-run's results in place of the published ones. Live results at its times are fenced off while it works out the difference
 * between the two, so that sinks are told exactly what the swap does.
 */
export async function swap(
  task: StorageTask,
  job: JobSpec,
  request: RerunRequest,
  recomputed: Recomputed,
): Promise<RerunReport> {
  const { basis, replays } = recomputed;
  const { snapshot: fenced, result: overtaken } = await task.catalog.commit((draft) => {
    request.workers?.guard(draft);
    if (basis.coverage.stamp < (jobIn(draft, job).erasedAt ?? 0))
      throw conflict(`Records that "${job.name}" reads were erased during its re-run.`);
    // If the version has changed since the re-run was planned, this throws unless the new one is this code.
    if (jobIn(draft, job).version !== basis.version) currentEntry(draft, job);
    const overtaken = planOvertaken(
      draft,
      job,
      basis,
      addExtents(jobIn(draft, job).extents, recomputed.extents),
      replays,
    );
    makeCurrent(draft, job, request.rollback);
    // The state of a `process` step is one for all times.
    const times = processesOf(job.plan).length > 0 ? undefined : basis.times;
    raiseFence(task, draft, job, times);
    return overtaken;
  });
  return behindFence(task, job, () => publishBehindFence(task, fenced, job, request, recomputed, overtaken));
}

async function publishBehindFence(
  task: StorageTask,
  fenced: Snapshot,
  job: JobSpec,
  { workers }: RerunRequest,
  recomputed: Recomputed,
  overtaken: readonly Overtaken[],
): Promise<RerunReport> {
  const { basis, staged, replays } = recomputed;
  const latest = await recomputeOvertaken(task, fenced, job, recomputed, overtaken);
  const report = { ...basis.report, ...(await countDifference(task, fenced, job, latest.results)), dryRun: false };

  const recordChanges = changeRecorder(task, fenced, job, staged, recomputed.operatorState);
  const { extents } = latest;
  const forEffects = timesForEffects(job, recomputed, overtaken, extents);
  for (const computed of latest.results) {
    const { times } = computed;
    const { coverage } = overtaken.find((each) => overlaps(each.times, times)) ?? basis;
    await recordChanges(computed, { times, coverage, extents, isRerun: true }, intersect(times, forEffects));
  }

  await publish(task, job, {
    base: jobIn(fenced, job),
    staged: [staged, latest.staged],
    outcome: {
      computed: [basis, ...overtaken],
      extents: latest.extents,
      hasChangedCalls: recomputed.calls === "changed" || (replays.size > 0 && overtaken.length > 0),
      state:
        replays.size > 0
          ? {
              coverage: overtaken[0]?.coverage ?? basis.coverage,
              token: task.id,
              timers: timerMarksAfter(replays),
            }
          : undefined,
    },
    alsoCommit: (draft) => workers?.end(draft, report),
  });
  return report;
}

/**
 * Computes the overtaken times again, and gives all of the results as they then are. The new files are staged apart, so
 * that they can be listed last and replace the re-run's own.
 */
async function recomputeOvertaken(
  task: ScanTask & WriteTask,
  snapshot: Snapshot,
  job: JobSpec,
  { results, extents, operatorState, replays }: Recomputed,
  overtaken: readonly Overtaken[],
): Promise<Pick<Recomputed, "results" | "extents" | "staged">> {
  const staged = new StagedResults(task, job);
  const sessions = { extents: addExtents(jobIn(snapshot, job).extents, extents) };
  const replaced = union(...overtaken.map(({ times }) => times));
  const latest = results.map((computed) => ({ ...computed, times: subtract(computed.times, replaced) }));
  for (const { times, coverage, replayFrom } of overtaken) {
    const evaluation = { ...evaluationOf(task, snapshot, job, coverage, operatorState.fallbacks()), sessions, replays };
    if (replayFrom !== undefined) {
      const rejects = await replayAll(evaluation, operatorState, { since: replayFrom });
      await stageCallsSince(evaluation, staged, replayFrom, rejects);
    }
    const computed = await computeWhole(evaluation, times);
    await staged.replaceResults(computed);
    latest.push(computed);
  }
  return { results: latest, extents: sessions.extents, staged };
}

/**
 * Where new records may have caused the swap's changes. A re-run can reach new records before a refresh does, and
 * effects must still be called for those. Two kinds of time are left out: overtaken ones, whose records effects have
 * had already, and those of the skipped records that the re-run went back for.
 */
function timesForEffects(
  job: JobSpec,
  { basis, skipped }: Recomputed,
  overtaken: readonly Overtaken[],
  extents: Extents,
): Ranges {
  const skippedTimes = (stream: string): Ranges => union((skipped.get(stream) ?? []).map(({ times }) => times));
  const leftOut = union(affectedBy(job.plan, skippedTimes, { extents }), ...overtaken.map(({ times }) => times));
  return subtract(basis.times, leftOut);
}
