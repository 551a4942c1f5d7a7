import { settleAll } from "../base/concurrency.ts";
import { ContinuumError, invalid } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import { withRetries } from "../base/supervise.ts";
import type { JobSpec } from "../builder/job.ts";
import { jobIn } from "../catalog/job/read.ts";
import { claimOf } from "../catalog/job/sink-claims.ts";
import { requestCatchUp } from "../catalog/job/transitions.ts";
import { jobLease, liveLease } from "../catalog/leases.ts";
import { type Draft, type Snapshot, timeOf } from "../catalog/snapshot.ts";
import { explainSinkFailure, sinkContextOf } from "../engine/sinks/connection.ts";
import { planDelivery } from "../engine/sinks/plan-delivery.ts";
import { countRejects, rejectsOf } from "../engine/sinks/sink-rejects.ts";
import { callsInBetween, isBehind, lagBehind, stuckCalls, unreadBacklog } from "../engine/sinks/takeover/lags.ts";
import { changedSealedRows, lossBy, type Obstacle } from "../engine/sinks/takeover/losses.ts";
import { moveSink } from "../engine/sinks/takeover/move-sink.ts";
import { type OldJob, oldJobOf } from "../engine/sinks/takeover/old-job.ts";
import { planTakeover } from "../engine/sinks/takeover/plan-takeover.ts";
import { allUpstreamJobsOf } from "../operators/common/analysis/tree.ts";
import type { JobPlan } from "../operators/common/evaluation/evaluation.ts";
import type { SinkConnector } from "../ports/sink.ts";
import { deliverAll, type SinkLoopContext, sinkLease } from "../scheduler/follow-sink.ts";
import { withLeases } from "../scheduler/with-leases.ts";
import type { TakeoverReport } from "./reports.ts";

export interface TakeoverRequest {
  readonly from: string;
  readonly force: boolean;
  readonly signal: AbortSignal;
}

/** A takeover in progress. */
interface Taking extends Omit<TakeoverRequest, "from"> {
  readonly context: SinkLoopContext;
  readonly job: JobSpec;
  readonly old: OldJob;
}

/**
 * Moves to a job the sinks that it shares with another. That is one commit. Each table or topic is then filled in one
 * delivery, which any run would make too, so after a kill nothing is left to undo.
 */
export async function takeOver(
  context: SinkLoopContext,
  job: JobSpec,
  jobs: readonly JobSpec[],
  { from, force, signal }: TakeoverRequest,
): Promise<TakeoverReport> {
  const snapshot = await withRetries(context, `taking over from "${from}"`, signal, () => context.catalog.snapshot());
  const { moving, moved, left } = planTakeover(snapshot, job, from);
  const taking = { context, job, old: oldJobOf(snapshot, from, jobs), force, signal };
  if (moving.length > 0) await checkAndMove(taking, moving);
  const sinks = job.sinks.filter((sink) => moving.includes(sink) || moved.includes(sink));
  const refilled = sinks.filter(({ effect }) => !effect);
  if (refilled.length > 0) await fillAll(taking, refilled);
  const rejectedBy = (sink: string): number => countRejects(rejectsOf(context.catalog.latest, job.name, sink));
  return { job: job.name, from, sinks: sinks.map(({ name }) => ({ name, rejected: rejectedBy(name) })), left };
}

async function checkAndMove(taking: Taking, sinks: readonly SinkConnector<never>[]): Promise<void> {
  const { context, job, old, force } = taking;
  try {
    const loss = force ? undefined : (lossBy(context.catalog.latest, job, old, sinks) ?? (await compareSealed(taking)));
    if (loss) throw invalid(loss.problem, loss.remedy);
    for (const sink of sinks) await checkSink(taking, sink);
    for (const each of [...allUpstreamJobsOf(job.plan), job])
      await awaitCaughtUp(taking, each, context.catalog.latest.stamp);
  } catch (error) {
    throw withNote(error, "Nothing was changed.");
  }
  const inStepBy = context.clock.now() + limits.takeoverStepWaitMs;
  await commitWhenClear(taking, job, (draft) => moveSinks(taking, draft, context.clock.now() < inStepBy));
}

function compareSealed({ context, job, old, signal }: Taking): Promise<Obstacle | undefined> {
  return withRetries(context, `taking over from "${old.name}"`, signal, () =>
    context.tasks.run(signal, async (task) => changedSealedRows(task, await task.snapshot(), job, old)),
  );
}

/** Ends an error's remedy with how things stand. */
function withNote(cause: unknown, note: string): unknown {
  if (!(cause instanceof ContinuumError)) return cause;
  return new ContinuumError(cause.kind, { problem: cause.problem, remedy: `${cause.remedy} ${note}`, cause });
}

function isHeld({ context }: Taking, snapshot: Snapshot, lease: string): boolean {
  return liveLease(snapshot, lease, context.host, context.clock.now()) !== undefined;
}

/** Asks a sink whether it could take the new job's rows, under the id that it has with the old one. */
async function checkSink({ context, job, old, signal }: Taking, sink: SinkConnector<never>): Promise<void> {
  const { id } = sinkContextOf(context, context.catalog.latest, old, sink);
  const asked = { ...sinkContextOf(context, context.catalog.latest, job, sink), id };
  await withRetries(context, `checking ${sinkLease(job, sink)}`, signal, async () => {
    await sink.check?.(asked);
  }).catch((cause: unknown) => {
    throw explainSinkFailure(job, sink, cause);
  });
}

function awaitCaughtUp(taking: Taking, job: JobPlan, stamp: number): Promise<void> {
  return commitWhenClear(taking, job, (draft) => lagBehind(draft, job, stamp));
}

/** Commits `change` until it meets no obstacle. That may take a moment beside a live run, which is asked to hurry `awaited`. */
async function commitWhenClear(
  taking: Taking,
  awaited: JobPlan,
  change: (draft: Draft) => Obstacle | undefined,
): Promise<void> {
  const { context, old, signal } = taking;
  const deadline = context.clock.now() + limits.takeoverWaitMsMax;
  const attempt = (draft: Draft): Obstacle | undefined => {
    const obstacle = change(draft);
    if (obstacle && isHeld(taking, draft, jobLease(awaited))) requestCatchUp(draft, awaited, draft.stamp);
    return obstacle;
  };
  for (;;) {
    const commit = () => context.catalog.commit(attempt);
    const { result: obstacle, snapshot } = await withRetries(context, `taking over from "${old.name}"`, signal, commit);
    if (!obstacle) return;
    const mayPass = [awaited, old].some((each) => isHeld(taking, snapshot, jobLease(each)));
    if (!mayPass || context.clock.now() >= deadline) throw invalid(obstacle.problem, obstacle.remedy);
    await context.clock.sleep(limits.backoffMsMin, signal);
    signal.throwIfAborted();
  }
}

/**
 * Moves every sink, or none if something is in the way. It plans anew, since another takeover may have come first. With
 * `waitsForStep` it looks for a moment when both jobs have the same records, so that no effect hears of one from both.
 */
function moveSinks(taking: Taking, draft: Draft, waitsForStep: boolean): Obstacle | undefined {
  const { job, old, force } = taking;
  const { moving } = planTakeover(draft, job, old.name);
  const obstacle = unreadBacklog(draft, job, old);
  if (obstacle) return obstacle;

  const isOldRunning = isHeld(taking, draft, jobLease(old));
  const isOldBehind = isBehind(draft, old, job);
  const stuck = (sink: SinkConnector<never>): Obstacle | undefined =>
    stuckCalls(draft, old.name, sink.name, isHeld(taking, draft, sinkLease(old, sink))) ??
    (isOldBehind && !isOldRunning ? callsInBetween(job, old) : undefined);
  const effects = moving.filter(({ effect }) => effect);
  const missed = force ? undefined : effects.map(stuck).find(Boolean);
  if (missed) return missed;
  if (effects.length > 0 && waitsForStep && isOldRunning && (isOldBehind || isBehind(draft, job, old)))
    return { problem: `Jobs "${job.name}" and "${old.name}" are not in step.`, remedy: "Try again." };

  const until = isOldBehind ? { stamp: draft.stamp } : jobIn(draft, old).revision;
  for (const each of [job, old]) if (isHeld(taking, draft, jobLease(each))) requestCatchUp(draft, each, draft.stamp);
  for (const sink of moving) moveSink(draft, job, old.name, sink, stuck(sink) ? undefined : until);
  return undefined;
}

/** Makes each table's or topic's first delivery, or waits for the run that has the sink to. Effects are left to runs. */
async function fillAll(taking: Taking, sinks: readonly SinkConnector<never>[]): Promise<void> {
  const { context, job, signal } = taking;
  const fill = (sink: SinkConnector<never>): Promise<void> =>
    withLeases(context, signal, (leases, stop) =>
      leases.own(
        sinkLease(job, sink),
        stop,
        (ownership) => deliverAll(context, job, sink, ownership),
        async () => isFilled(await context.catalog.snapshot(), job, sink, context.clock.now()),
      ),
    );
  const fillEach = async (): Promise<void> => {
    // A sink waits until the new job has every record that the old one may have delivered.
    const movedAt = Math.max(...sinks.map(({ name }) => claimOf(context.catalog.latest, job.name, name).movedAt ?? 0));
    await awaitCaughtUp(taking, job, movedAt);
    await settleAll(sinks.map(fill));
  };
  await fillEach().catch((cause: unknown) => {
    throw withNote(
      cause,
      `The sinks now belong to "${job.name}". Each has its old rows until a run or this command fills it.`,
    );
  });
  signal.throwIfAborted();
}

/** Whether the run that has a sink has filled it. It throws if that run keeps failing to. */
function isFilled(snapshot: Snapshot, job: JobSpec, sink: SinkConnector<never>, now: number): boolean {
  const entry = snapshot.get("sink", sink.name, job.name);
  if (!entry || entry.cursor.delivery > 0 || !planDelivery(snapshot, job, sink, entry.cursor)) return true;
  // A first try can lose to the old job's last delivery.
  if (!entry.failure || Math.max(now, timeOf(snapshot.stamp)) - entry.failure.since < limits.takeoverWaitMsMax)
    return false;
  throw new ContinuumError("unavailable", {
    problem: `Sink "${sink.name}" of job "${job.name}" is failing: ${entry.failure.message}`,
    remedy: "The run that has it keeps trying.",
  });
}
