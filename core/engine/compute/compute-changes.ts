import { jobIn } from "../../catalog/job/read.ts";
import { processesOf } from "../../operators/common/analysis/tree.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import type { Fallbacks } from "../../operators/common/evaluation/fallbacks.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import type { CatchUp } from "../../operators/common/live/catch-up.ts";
import { catchUp } from "../../operators/common/live/catch-up.ts";
import { NeedsBulk } from "../../operators/common/live/live-operator.ts";
import { restoreProcessCache } from "../../operators/process/replay.ts";
import { OutOfMemoryError } from "../../sql/explain-error.ts";
import type { TablePatch } from "./pending-changes.ts";
import { PendingChanges } from "./pending-changes.ts";

/**
 * Takes new records through a job's live operators, and gives the patches that bring its results at some times
 * up to date. It gives undefined if that is too large for the live path, or lately was, and the caller must then use the
 * bulk form.
 */
export async function computeChanges(
  evaluation: Evaluation,
  operatorState: OperatorState,
  request: CatchUp,
): Promise<TablePatch[] | undefined> {
  const { job, fallbacks } = evaluation;
  if (fallbacks.recomputes) return undefined;
  try {
    await readyProcessSteps(evaluation, operatorState);
    const changes = new PendingChanges(job);
    changes.add(await catchUp(operatorState.livePlan(job.plan), evaluation, request));
    return [...changes.takeResults(request.times), ...changes.takeSavedState()];
  } catch (error) {
    if (!isForBulk(error, fallbacks)) throw error;
    operatorState.rollBackProcessCaches();
    return undefined;
  }
}

/** Whether an error of the live path calls for the bulk form. If the cause will last, that is used for a while. */
export function isForBulk(error: unknown, fallbacks: Fallbacks): boolean {
  if (!(error instanceof NeedsBulk || error instanceof OutOfMemoryError)) return false;
  fallbacks.recomputes ||= error instanceof OutOfMemoryError || error.isLasting;
  return true;
}

/** Brings all that this process keeps for a job's `process` steps into line with their published calls. */
export async function readyProcessSteps(evaluation: Evaluation, operatorState: OperatorState): Promise<void> {
  const { snapshot, job, exchange } = evaluation;
  operatorState.followCalls(jobIn(snapshot, job).state?.token);
  for (const step of processesOf(job.plan))
    if (!exchange?.isRemote?.(step)) await restoreProcessCache(evaluation, operatorState, step);
}
