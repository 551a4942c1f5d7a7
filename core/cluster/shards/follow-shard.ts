import { assert, ContinuumError, conflict } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { RetryContext } from "../../base/supervise.ts";
import { supervise } from "../../base/supervise.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { ShardAnswer, ShardRequest } from "../../catalog/cluster/entries.ts";
import { postShardAnswer } from "../../catalog/cluster/shard-messages.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { changedSince, pollingMs, waitForChange } from "../../catalog/watch.ts";
import { evaluationOf } from "../../engine/compute/compute.ts";
import { currentEntry } from "../../engine/versions.ts";
import { windowPartials } from "../../operators/aggregate/partials.ts";
import { type Shard, shardOf } from "../../operators/common/analysis/shards.ts";
import { stepsOf } from "../../operators/common/analysis/tree.ts";
import { vanishedMark } from "../../operators/common/analysis/vanished-mark.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import { withFallbacks } from "../../operators/common/evaluation/fallbacks.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import { rowsOf } from "../../operators/evaluate.ts";
import { replay } from "../../operators/process/replay.ts";
import type { Ownership } from "../../scheduler/lease-holder.ts";
import { failureOf } from "../../sql/explain-error.ts";
import { portable } from "../../sql/portable.ts";
import { quote, type Relation, unionAll } from "../../sql/text.ts";
import type { ScanTask, WriteTask } from "../../storage/tasks/task.ts";
import type { TaskContext } from "../../storage/tasks/task-runner.ts";
import { answerPush } from "./answer-push.ts";

/** What answering a job's owner uses. */
export interface ShardContext extends RetryContext, TaskContext {}

/** A shard's answer before its relations are written to files, which have the same names. */
type ComputedAnswer = { readonly [Name in Exclude<keyof ShardAnswer["files"], "pushed">]?: Relation | undefined };

/** Answers a job's owner for one shard, until stopped. The shard's operator state stays here between requests. */
export function followShard(
  context: ShardContext,
  job: JobSpec,
  index: number,
  operatorState: OperatorState,
  { guard, signal }: Ownership,
): Promise<void> {
  const { catalog, clock } = context;
  let askedAt = -Infinity;
  const turn = async (): Promise<void> => {
    const snapshot = await catalog.snapshot();
    // The catalog stores a job's request to its shards under the name "order".
    const request = snapshot.get("order", job.name);
    if (!request || !awaitsAnswer(snapshot, job, index, request)) {
      // A refresh asks several questions in a row, so a catalog that announces nothing is polled faster just after one.
      const isBusy = Math.abs(clock.now() - askedAt) < limits.idlePollMs;
      return waitForChange(
        context,
        changedSince([["order", job.name]], snapshot),
        pollingMs(catalog, isBusy ? 2 * limits.shardPollMs : limits.backoffMsMin),
        signal,
      );
    }
    await context.tasks.run(signal, async (task) => {
      const shard = { index, count: job.shards };
      const answer = await answerOf(task, task.pin(snapshot), job, shard, operatorState, request).catch(
        (error: unknown) => {
          if (signal.aborted || !(error instanceof ContinuumError)) throw error;
          return errorAnswer(request, error);
        },
      );
      await catalog.commit((draft) => {
        guard(draft);
        postShardAnswer(draft, job.name, index, answer);
      });
    });
    askedAt = clock.now();
  };
  return supervise(context, `computing shard ${index} of "${job.name}"`, signal, turn);
}

/** Whether a request is for this worker's code, and this shard has yet to answer it. */
function awaitsAnswer(snapshot: Snapshot, job: JobSpec, index: number, request: ShardRequest): boolean {
  if (request.version !== job.version || request.shards !== job.shards) return false;
  return snapshot.get("answer", String(index), job.name)?.order !== request.id;
}

/** Passes an error to the job's owner, which may be able to compute in another way. */
function errorAnswer(request: ShardRequest, error: ContinuumError): ShardAnswer {
  const { kind, problem, remedy } = error;
  return { order: request.id, files: {}, extents: [], error: { kind, problem, remedy, failure: failureOf(error) } };
}

async function answerOf(
  task: ScanTask & WriteTask,
  snapshot: Snapshot,
  job: JobSpec,
  shard: Shard,
  operatorState: OperatorState,
  request: ShardRequest,
): Promise<ShardAnswer> {
  // This snapshot is later than the owner's. The coverage makes up for new records, but not for ones that have gone.
  if (
    currentEntry(snapshot, job).revision !== request.revision ||
    vanishedMark(snapshot, job.plan) !== request.vanished
  )
    throw conflict(`The results or the input of "${job.name}" changed during a refresh.`);
  const evaluation = {
    ...evaluationOf(task, snapshot, job, request.coverage, operatorState.fallbacks()),
    sessions: { extents: request.extents },
  };
  if (request.question.kind === "push") return answerPush(evaluation, shard, operatorState, request, request.question);
  const answer = (): Promise<ShardAnswer> => writeAnswer(evaluation, shard, operatorState, request);
  // A replay changes the shard's state, so it can't be retried here. It applies its own fallbacks before that change.
  return request.question.kind === "replay" ? answer() : withFallbacks(evaluation, answer);
}

async function writeAnswer(
  evaluation: Evaluation,
  shard: Shard,
  operatorState: OperatorState,
  request: ShardRequest,
): Promise<ShardAnswer> {
  const { task, job } = evaluation;
  const rejects: Relation[] | undefined = request.withRejects ? [] : undefined;
  const relations = await computeAnswer({ ...evaluation, rejects }, shard, operatorState, request);
  const files: { -readonly [Name in keyof ShardAnswer["files"]]?: ShardAnswer["files"][Name] } = {};
  const toWrite = { ...relations, rejects: rejects?.length ? unionAll(rejects) : undefined };
  for (const [name, relation] of Object.entries(toWrite)) {
    if (relation === undefined) continue;
    const path = task.newPath();
    const [[rows = 0] = []] = await task.sql.numbers(
      `COPY (FROM ${relation}) TO ${quote(path)} (FORMAT parquet, WRITE_BLOOM_FILTER false)`,
    );
    // Partial aggregates are stored even when there are none, since the owner learns their columns from the file.
    if (rows > 0 || request.question.kind === "parts")
      files[name as keyof typeof files] = await task.storeFile(path, `jobs/${job.name}/shards`);
  }
  const step = stepsOf(job.plan)[request.step];
  const timers = step && operatorState.timerMarksOf(step);
  return { order: request.id, files, extents: evaluation.sessions.extents, timers };
}

async function computeAnswer(
  evaluation: Evaluation,
  shard: Shard,
  operatorState: OperatorState,
  { step: at, question }: ShardRequest,
): Promise<ComputedAnswer> {
  const whole = stepsOf(evaluation.job.plan)[at];
  const { sql } = evaluation.task;
  const step = whole && shardOf(question.kind === "parts" && whole.kind === "aggregate" ? whole.input : whole, shard);
  assert(whole && step, "a shard is asked only about a step that can be split");
  assert(question.kind !== "push", "a push is not answered in bulk");
  switch (question.kind) {
    case "rows":
      return { rows: await rowsOf(evaluation, step, question.times, question.at) };
    case "parts": {
      assert(whole.kind === "aggregate", "only an aggregate has parts");
      const rows = await rowsOf(evaluation, step, question.times, question.at);
      const partials = await portable(sql, await windowPartials(sql, whole, rows));
      return { rows: partials.rows };
    }
    case "replay": {
      assert(step.kind === "process", "only a process step is replayed");
      const state = operatorState.processCache(step);
      try {
        const { added, retracted } = await replay(evaluation, operatorState, step, question.plan, shard);
        // If the owner never publishes this token, the next replay finds the state out of step, and rebuilds it.
        state.commit(question.token);
        return { rows: added, withdrawn: retracted };
      } catch (error) {
        state.rollback();
        throw error;
      }
    }
  }
}
