import type { ReplayPlan } from "../../catalog/cluster/entries.ts";
import type { ProcessState } from "../../catalog/job/entries.ts";
import { processesOf } from "../../operators/common/analysis/tree.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import { replay } from "../../operators/process/replay.ts";
import type { Relation } from "../../sql/text.ts";

/**
 * Runs a job's `process` steps, inputs first, and puts their calls in `evaluation.replays`. It gives the rejects of the
 * steps that come before them.
 */
export async function replayAll(
  evaluation: Evaluation,
  operatorState: OperatorState,
  plan: ReplayPlan,
): Promise<Relation[]> {
  const rejects: Relation[] = [];
  for (const step of processesOf(evaluation.job.plan))
    evaluation.replays.set(step, await replay({ ...evaluation, rejects }, operatorState, step, plan));
  return rejects;
}

/** Where the timers stand after a replay of every key. Undefined if no step has any. */
export function timerMarksAfter(replays: Evaluation["replays"]): ProcessState["timers"] {
  const marks = [...replays].flatMap(([{ name }, { timers }]) => (timers ? [[name, timers] as const] : []));
  return marks.length > 0 ? Object.fromEntries(marks) : undefined;
}
