import { writeFile } from "node:fs/promises";
import { assert } from "../../base/errors.ts";
import type { ShardAnswer, ShardRequest } from "../../catalog/cluster/entries.ts";
import { jobIn } from "../../catalog/job/read.ts";
import type { Shard } from "../../operators/common/analysis/shards.ts";
import { shardOf } from "../../operators/common/analysis/shards.ts";
import { stepsOf } from "../../operators/common/analysis/tree.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import { catchUp } from "../../operators/common/live/catch-up.ts";
import { NeedsBulk } from "../../operators/common/live/live-operator.ts";
import { restoreProcessCache } from "../../operators/process/replay.ts";
import { pushResultText } from "./push-text.ts";

/** Takes a shard's share of some new records through its live operators. */
export async function answerPush(
  evaluation: Evaluation,
  shard: Shard,
  operatorState: OperatorState,
  request: ShardRequest,
  question: Extract<ShardRequest["question"], { kind: "push" }>,
): Promise<ShardAnswer> {
  const { task, snapshot, job, sessions } = evaluation;
  const whole = stepsOf(job.plan)[request.step];
  const share = whole && shardOf(whole, shard);
  assert(whole && share, "a shard is asked only about a step that can be split");
  const state = share.kind === "process" ? operatorState.processCache(share) : undefined;
  try {
    if (share.kind === "process") {
      operatorState.followCalls(jobIn(snapshot, job).state?.token);
      await restoreProcessCache(evaluation, operatorState, share, shard);
    }
    const result = await catchUp(operatorState.livePlan(job.plan, { of: whole, share }), evaluation, question);
    const path = task.newPath("json");
    await writeFile(path, pushResultText(share, result));
    const pushed = await task.storeFile(path, `jobs/${job.name}/shards`);
    const timers = operatorState.timerMarksOf(share);
    // If the owner never publishes this token, the next question finds the state out of step, and rebuilds it.
    state?.commit(question.token);
    if (state) operatorState.noteCallsMade(question.token);
    return { order: request.id, files: { pushed }, extents: sessions.extents, timers };
  } catch (error) {
    state?.rollback();
    if (!(error instanceof NeedsBulk)) throw error;
    return { order: request.id, files: {}, extents: [], needsBulk: { isLasting: error.isLasting } };
  }
}
