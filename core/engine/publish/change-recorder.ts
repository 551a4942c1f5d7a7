import type { Ranges } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import type { ScanTask, WriteTask } from "../../storage/tasks/task.ts";
import type { Computed } from "../compute/compute.ts";
import { adjust } from "../seal/adjust.ts";
import { stageAdjustments } from "../seal/stage-adjustments.ts";
import { EarlierEvaluations } from "./earlier-evaluations.ts";
import { OutboxWriter } from "./outbox-writer.ts";
import { planCauses, type Recomputation } from "./plan-causes.ts";
import type { StagedResults } from "./staged-results.ts";

/** Stages the difference that some recomputed results make. Effects are called only at `effectTimes`, by default all. */
export type ChangeRecorder = (computed: Computed, recomputation: Recomputation, effectTimes?: Ranges) => Promise<void>;

/**
 * Where a job's rows are sealed, a difference becomes an adjustment. Anywhere else, its sinks and readers are told of it.
 * `snapshot` has the rows that are being replaced.
 */
export function changeRecorder(
  task: ScanTask & WriteTask,
  snapshot: Snapshot,
  job: JobSpec,
  staged: StagedResults,
  operatorState: OperatorState,
): ChangeRecorder {
  const earlier = new EarlierEvaluations(task, snapshot, job, operatorState);
  const outbox = new OutboxWriter(task, snapshot, job, staged, earlier);
  return async (computed, recomputation, effectTimes = recomputation.times) => {
    await outbox.queueChanges(computed, planCauses(snapshot, job, { ...recomputation, times: effectTimes }));
    const adjusted = await adjust({ task, snapshot, job, earlier }, computed, recomputation);
    if (adjusted) await stageAdjustments({ task, snapshot, job }, staged, adjusted);
  };
}
