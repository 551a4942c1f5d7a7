import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { evaluationOf } from "../../engine/compute/compute.ts";
import { readyProcessSteps } from "../../engine/compute/compute-changes.ts";
import { processesOf } from "../../operators/common/analysis/tree.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import type { TaskContext } from "../../storage/tasks/task-runner.ts";
import { coverageToTickFrom } from "./followed-times.ts";

/** Brings what a job keeps for its `process` steps into line with their published calls, and says whether it is. */
export async function readyToTick(
  { catalog, tasks }: TaskContext,
  job: JobSpec,
  operatorState: OperatorState,
  signal: AbortSignal,
): Promise<boolean> {
  if (processesOf(job.plan).length === 0) return true;
  const snapshot = catalog.latest;
  const { state } = jobIn(snapshot, job);
  if (!state || !coverageToTickFrom(snapshot, job)) return false;
  await tasks.run(signal, (task) =>
    readyProcessSteps(evaluationOf(task, task.pin(snapshot), job, state.coverage), operatorState),
  );
  operatorState.commitProcessCaches(state.token);
  operatorState.noteCallsMade(state.token);
  return jobIn(catalog.latest, job).state?.token === state.token;
}
