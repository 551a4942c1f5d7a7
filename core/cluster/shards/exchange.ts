import { limits } from "../../base/limits.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { ShardAnswer, ShardRequest } from "../../catalog/cluster/entries.ts";
import { postShardRequest } from "../../catalog/cluster/shard-messages.ts";
import { addExtents } from "../../catalog/jobs/extents.ts";
import { jobIn } from "../../catalog/jobs/read.ts";
import type { Guard } from "../../catalog/leases.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { waitForChange } from "../../catalog/watch.ts";
import type { RefreshContext } from "../../engine/refresh/refresh.ts";
import { vanishedMark } from "../../engine/staleness.ts";
import { shardedSteps } from "../../operators/common/analysis/shards.ts";
import { stepsOf } from "../../operators/common/analysis/tree.ts";
import type { Evaluation, Exchange } from "../../operators/common/evaluation/evaluation.ts";
import { callsTable } from "../../operators/process/calls.ts";
import type { Step } from "../../operators/step.ts";
import { signed } from "../../sql/changes.ts";
import { errorOf } from "../../sql/explain-error.ts";
import { emptyRows, parquet, type Relation, unionAll } from "../../sql/text.ts";

type Question = ShardRequest["question"];
type Answered = {
  readonly answers: readonly ShardAnswer[];
  relation(name: keyof ShardAnswer["files"]): Promise<Relation | undefined>;
};

/**
 * A job's owner asks its shards for the rows of the steps that they hold. The question and the answers go through the
 * catalog and the store, so a shard that moves to another worker finds the question waiting.
 */
export function shardExchange(
  context: Pick<RefreshContext, "catalog" | "clock" | "host">,
  job: JobSpec,
  guard: Guard,
  token: string,
): Exchange {
  const sharded = shardedSteps(job.plan);
  const ask = (evaluation: Evaluation, step: Step, question: Question): Promise<Answered> =>
    askShards(context, evaluation, job, guard, step, question);
  const isHeld = (step: Step): boolean => sharded.includes(step) && step.kind !== "process";
  return {
    async rows(evaluation, step, times, at) {
      if (!isHeld(step)) return undefined;
      return (
        (await (await ask(evaluation, step, { kind: "rows", times, at })).relation("rows")) ?? emptyRows(step.columns)
      );
    },
    async partials(evaluation, step, times, at) {
      return isHeld(step.input)
        ? (await ask(evaluation, step, { kind: "parts", times, at })).relation("rows")
        : undefined;
    },
    async changes(increment, step, times, path) {
      if (!isHeld(step)) return undefined;
      const { answers, relation } = await ask(increment, step, { kind: "changes", times, from: increment.from, path });
      return {
        rows: (await relation("rows")) ?? signed(emptyRows(step.columns), 1),
        mayRetract: answers.some(({ withdraws }) => withdraws),
      };
    },
    async replay(evaluation, step, plan) {
      if (!sharded.includes(step)) return undefined;
      const { answers, relation } = await ask(evaluation, step, { kind: "replay", plan, token });
      return {
        replaced: "since" in plan ? [{ from: plan.since, to: allTime.to }] : [],
        added: (await relation("rows")) ?? emptyRows(callsTable(job.name, step).columns),
        retracted: await relation("withdrawn"),
        threw: answers.some(({ threw }) => threw),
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
  const { signal } = task;
  const request: ShardRequest = {
    id: context.host.newId(),
    version: job.version,
    shards: job.shards,
    revision: jobIn(snapshot, job).revision,
    vanished: vanishedMark(snapshot, job),
    step: stepsOf(job.plan).indexOf(step),
    coverage,
    extents: sessions.extents,
    withRejects: rejects !== undefined,
    question,
  };
  let { snapshot: seen } = await context.catalog.commit((draft) => {
    guard(draft);
    postShardRequest(draft, job.name, request);
  });
  const answersIn = (some: Snapshot): ShardAnswer[] =>
    some.all("answer", job.name).filter((answer) => answer.order === request.id);
  const isAnswered = (some: Snapshot): boolean =>
    answersIn(some).length === job.shards || answersIn(some).some(({ error }) => error);
  for (let waits = 1; !isAnswered(seen); waits++) {
    await waitForChange(context, isAnswered, Math.min(waits * limits.shardPollMs, limits.backoffMsMin), signal);
    signal?.throwIfAborted();
    seen = await context.catalog.snapshot();
    // It throws if the lease has gone, in which case another owner has put its own question.
    guard(seen.draft(seen.stamp));
  }
  const answers = answersIn(seen);
  const error = answers.find((answer) => answer.error)?.error;
  if (error) throw errorOf(error);
  const relation: Answered["relation"] = async (name) => {
    const paths = await task.localPaths(answers.flatMap(({ files }) => files[name] ?? []));
    // One at a time, since two shards' files can be the very same.
    return paths.length > 0 ? unionAll(paths.map((path) => parquet([path]))) : undefined;
  };
  sessions.extents = answers.map(({ extents }) => extents).reduce(addExtents, sessions.extents);
  const thrown = await relation("rejects");
  if (thrown) rejects?.push(thrown);
  return { answers, relation };
}
