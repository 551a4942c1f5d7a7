import { readFile } from "node:fs/promises";
import { limits } from "../../base/limits.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { ShardAnswer, ShardRequest } from "../../catalog/cluster/entries.ts";
import { postShardRequest } from "../../catalog/cluster/shard-messages.ts";
import type { TimerMarks } from "../../catalog/job/entries.ts";
import { addExtents } from "../../catalog/job/extents.ts";
import { jobIn } from "../../catalog/job/read.ts";
import { mergeMarks } from "../../catalog/job/timers.ts";
import type { Guard } from "../../catalog/leases.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { pollingMs, waitForChange } from "../../catalog/watch.ts";
import type { EntryKey } from "../../catalog/watchers.ts";
import type { RefreshContext } from "../../engine/refresh/refresh.ts";
import { shardedSteps } from "../../operators/common/analysis/shards.ts";
import { stepsOf } from "../../operators/common/analysis/tree.ts";
import { vanishedMark } from "../../operators/common/analysis/vanished-mark.ts";
import type { Evaluation, Exchange } from "../../operators/common/evaluation/evaluation.ts";
import type { CatchUp } from "../../operators/common/live/catch-up.ts";
import { NeedsBulk } from "../../operators/common/live/live-operator.ts";
import type { PushResult } from "../../operators/common/live/push-result.ts";
import { callsTable } from "../../operators/process/calls.ts";
import type { Step } from "../../operators/step.ts";
import { errorOf } from "../../sql/explain-error.ts";
import { emptyRows, parquet, type Relation, unionAll } from "../../sql/text.ts";
import { parsePushResults } from "./push-text.ts";

type Question = ShardRequest["question"];
type Answered = {
  readonly answers: readonly ShardAnswer[];
  /** One kind of file from all of the shards, as a relation. Undefined if none of them has any. */
  relation(name: keyof ShardAnswer["files"]): Promise<Relation | undefined>;
};

/**
 * A job's owner asks its shards for the rows of the sharded steps. The question and the answers go through the
 * catalog and the store, so a shard that moves to another worker finds the question waiting. The catalog's database
 * announces each of them, so neither side polls.
 */
export function shardExchange(
  context: Pick<RefreshContext, "catalog" | "clock" | "host">,
  job: JobSpec,
  guard: Guard,
  token: string,
): Exchange {
  const sharded = shardedSteps(job.plan);
  const timerMarks = new Map<Step, TimerMarks>();
  const ask = async (evaluation: Evaluation, step: Step, question: Question): Promise<Answered> => {
    const answered = await askShards(context, evaluation, job, guard, step, question);
    timerMarks.set(step, mergeMarks(answered.answers.flatMap(({ timers }) => timers ?? [])));
    return answered;
  };
  // The shards only replay a `process` step. Its rows are then read from the calls that were saved.
  const isAskedOfShards = (step: Step): boolean => sharded.includes(step) && step.kind !== "process";
  const push = async (evaluation: Evaluation, step: Step, request: CatchUp): Promise<PushResult> => {
    const { answers } = await ask(evaluation, step, { kind: "push", ...request, token });
    const tooLarge = answers.find(({ needsBulk }) => needsBulk)?.needsBulk;
    if (tooLarge) throw new NeedsBulk("it is too large for a shard", tooLarge.isLasting);
    const paths = await evaluation.task.localPaths(answers.flatMap(({ files }) => files.pushed ?? []));
    const texts = await Promise.all(paths.map((path) => readFile(path, "utf8")));
    return parsePushResults(step, texts, evaluation.sessions.extents);
  };
  return {
    async rows(evaluation, step, times, at) {
      if (!isAskedOfShards(step)) return undefined;
      const { relation } = await ask(evaluation, step, { kind: "rows", times, at });
      return (await relation("rows")) ?? emptyRows(step.columns);
    },
    async partials(evaluation, step, times, at) {
      if (!isAskedOfShards(step.input)) return undefined;
      const { relation } = await ask(evaluation, step, { kind: "parts", times, at });
      return relation("rows");
    },
    isRemote: (step) => sharded.includes(step),
    timerMarks: (step) => timerMarks.get(step),
    changes: (evaluation, step, request) => (sharded.includes(step) ? push(evaluation, step, request) : undefined),
    async replay(evaluation, step, plan) {
      if (!sharded.includes(step)) return undefined;
      const { relation } = await ask(evaluation, step, { kind: "replay", plan, token });
      return {
        replaced: "since" in plan ? [{ from: plan.since, to: allTime.to }] : [],
        added: (await relation("rows")) ?? emptyRows(callsTable(job.name, step).columns),
        retracted: await relation("withdrawn"),
      };
    },
  };
}

async function askShards(
  context: Pick<RefreshContext, "catalog" | "clock" | "host">,
  evaluation: Evaluation,
  job: JobSpec,
  guard: Guard,
  step: Step,
  question: Question,
): Promise<Answered> {
  const { task, snapshot, coverage, sessions, rejects } = evaluation;
  const request: ShardRequest = {
    id: context.host.newId(),
    version: job.version,
    shards: job.shards,
    revision: jobIn(snapshot, job).revision,
    vanished: vanishedMark(snapshot, job.plan),
    step: stepsOf(job.plan).indexOf(step),
    coverage,
    extents: sessions.extents,
    withRejects: rejects !== undefined,
    question,
  };
  const { snapshot: posted } = await context.catalog.commit((draft) => {
    guard(draft);
    postShardRequest(draft, job.name, request);
  });
  const answers = await awaitAnswers(context, job, guard, request.id, posted, task.signal);
  const error = answers.find((answer) => answer.error)?.error;
  if (error) throw errorOf(error);
  const relation: Answered["relation"] = async (name) => {
    const paths = await task.localPaths(answers.flatMap(({ files }) => files[name] ?? []));
    // Each file is read by itself, since two shards' files can be identical and must both count.
    return paths.length > 0 ? unionAll(paths.map((path) => parquet([path]))) : undefined;
  };
  sessions.extents = answers.map(({ extents }) => extents).reduce(addExtents, sessions.extents);
  const shardRejects = await relation("rejects");
  if (shardRejects) rejects?.push(shardRejects);
  return { answers, relation };
}

/** Waits until every shard has answered a request, or one has failed. */
async function awaitAnswers(
  context: Pick<RefreshContext, "catalog" | "clock" | "host">,
  job: JobSpec,
  guard: Guard,
  requestId: string,
  posted: Snapshot,
  signal: AbortSignal | undefined,
): Promise<ShardAnswer[]> {
  const answersIn = (snapshot: Snapshot): ShardAnswer[] =>
    snapshot.all("answer", job.name).filter((answer) => answer.order === requestId);
  const isAnswered = (snapshot: Snapshot): boolean =>
    answersIn(snapshot).length === job.shards || answersIn(snapshot).some(({ error }) => error);
  const { catalog } = context;
  const keys = Array.from({ length: job.shards }, (_, shard): EntryKey => ["answer", String(shard), job.name]);
  let seen = posted;
  for (let waits = 1; !isAnswered(seen); waits++) {
    const waitMs = pollingMs(catalog, Math.min(waits * limits.shardPollMs, limits.backoffMsMin));
    await waitForChange(context, { keys, isIn: isAnswered }, waitMs, signal);
    signal?.throwIfAborted();
    seen = isAnswered(catalog.latest) ? catalog.latest : await catalog.snapshot();
    // The guard throws if we have lost the lease. The new owner's request then replaces ours, which is never answered.
    guard(seen.draft(seen.stamp));
  }
  return answersIn(seen);
}
