import { formatRange } from "../../base/time/instant.ts";
import { allTime, intersect, type Ranges, since, subtract, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { RerunReport } from "../../catalog/cluster/entries.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { resultsSource } from "../../catalog/job/result-changes.ts";
import { withoutSealed } from "../../catalog/job/seal.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { StreamTimes } from "../../catalog/stream/coverage.ts";
import { wholeWindows } from "../../operators/common/analysis/output-windows.ts";
import { affectedBy } from "../../operators/common/analysis/reach.ts";
import type { Overlay } from "../../operators/common/evaluation/evaluation.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import { during, unionAll } from "../../sql/text.ts";
import type { ScanTask, WriteTask } from "../../storage/tasks/task.ts";
import { type Computed, computeWhole, evaluationOf } from "../compute/compute.ts";
import { computedRows, countDifference, timesOfFile, writeDifference } from "../compute/difference.ts";
import { replayAll } from "../compute/replay-all.ts";
import { needingVanished } from "../staleness.ts";
import { currentCoverage } from "../status.ts";

/** Results that a dry run has computed, and that nothing is going to publish. */
export interface Unpublished {
  readonly job: JobSpec;
  readonly results: readonly Computed[];
}

interface Preview {
  readonly task: ScanTask & WriteTask;
  readonly snapshot: Snapshot;
  readonly operatorState: OperatorState;
}

type DownstreamChange = NonNullable<RerunReport["downstream"]>[number];

/** Computes each job below a dry run from the rows that the jobs above it would have, and counts what would change. */
export async function previewDownstream(
  preview: Preview,
  first: Unpublished,
  downstream: readonly JobSpec[],
): Promise<DownstreamChange[]> {
  const { task, snapshot } = preview;
  const overlays = new Map<string, Overlay>();
  const changedTimes = new Map<string, Ranges>();
  const changes: DownstreamChange[] = [];
  let last = first;
  for (const job of downstream) {
    overlays.set(last.job.name, overlayOf(snapshot, last));
    changedTimes.set(resultsSource(last.job.name), await timesThatWouldChange(preview, last));
    const { times, frozen } = planPreview(snapshot, job, (source) => changedTimes.get(source) ?? []);
    last = { job, results: times.length > 0 ? [await compute(preview, job, times, overlays)] : [] };
    const counts = await countDifference(task, snapshot, job, last.results);
    changes.push({ job: job.name, ...counts, gaps: frozen.map(formatRange) });
  }
  return changes;
}

function overlayOf(snapshot: Snapshot, { job, results }: Unpublished): Overlay {
  const replaced = ({ times }: Computed): Ranges => withoutSealed(snapshot, job.name, times);
  const rest = subtract([allTime], union(...results.map(replaced)));
  return (stored) =>
    unionAll([during(stored, rest), ...results.map((computed) => computedRows(job, computed, replaced(computed)))]);
}

async function timesThatWouldChange({ task, snapshot }: Preview, { job, results }: Unpublished): Promise<Ranges> {
  const times: Ranges[] = [];
  for (const computed of results) {
    const patch = await writeDifference(task, snapshot, job, computed);
    if (patch) times.push(await timesOfFile(task, patch));
  }
  return union(...times);
}

/** The times of a job that some changes reach, divided into those that it can compute again and those that it can't. */
function planPreview(snapshot: Snapshot, job: JobSpec, changed: StreamTimes): { times: Ranges; frozen: Ranges } {
  const entry = jobIn(snapshot, job);
  const reached = intersect(wholeWindows(job.plan, affectedBy(job.plan, changed, entry)), since(entry.keptFrom));
  const frozen = subtract(intersect(reached, needingVanished(snapshot, job.plan, entry)), entry.gaps);
  return { times: subtract(reached, frozen), frozen };
}

async function compute(
  { task, snapshot, operatorState }: Preview,
  job: JobSpec,
  times: Ranges,
  overlays: ReadonlyMap<string, Overlay>,
): Promise<Computed> {
  const evaluation = { ...evaluationOf(task, snapshot, job, currentCoverage(snapshot, job)), overlays };
  const ownState = operatorState.emptyCopy();
  task.defer(() => ownState.close());
  const { state, inherited } = jobIn(snapshot, job);
  const saved = state?.version === job.version ? state.coverage : inherited;
  await replayAll(evaluation, ownState, { since: allTime.from, saved });
  return computeWhole(evaluation, times);
}
