import type { Activity } from "../../base/activity.ts";
import type { Clock } from "../../base/clock.ts";
import { conflict } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { takeWhileUnder } from "../../base/take-while-under.ts";
import type { JobSpec } from "../../builder/job.ts";
import { hasSinks } from "../../catalog/job/read.ts";
import type { Guard } from "../../catalog/leases.ts";
import { isFenced } from "../../catalog/leases.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { Evaluation, Exchange } from "../../operators/common/evaluation/evaluation.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import type { Host } from "../../ports/host.ts";
import type { ScanTask, StorageTask, WriteTask } from "../../storage/tasks/task.ts";
import type { TaskContext } from "../../storage/tasks/task-runner.ts";
import { computeWhole, evaluationOf } from "../compute/compute.ts";
import { computeChanges } from "../compute/compute-changes.ts";
import { replayAll } from "../compute/replay-all.ts";
import { changeRecorder } from "../publish/change-recorder.ts";
import { publish } from "../publish/publish.ts";
import { stageCallChanges, stageCallsSince } from "../publish/stage-calls.ts";
import { StagedResults } from "../publish/staged-results.ts";
import { currentEntry } from "../versions.ts";
import { gapsFromExpiry } from "./expiry-gaps.ts";
import type { RefreshOptions, RefreshPlan, RefreshUnit } from "./plan-refresh.ts";
import { planRefresh, timesOf } from "./plan-refresh.ts";

/** What a refresh uses. */
export interface RefreshContext extends TaskContext {
  readonly activity: Activity;
  readonly clock: Clock;
  readonly host: Host;
}

export interface RefreshRequest extends RefreshOptions {
  /** Leaves all bulk work for another call, so that what is quick is published at once. */
  readonly quickOnly?: boolean;
  /** For a job whose shards are with other workers. `token` names the `process` state that this refresh makes. */
  readonly exchangeFor?: ((token: string) => Exchange) | undefined;
  readonly guard: Guard;
  readonly signal?: AbortSignal | undefined;
}

/** Roughly how many input rows a refresh took in, and how many it left. `left` is zero only when no work is. */
export interface RefreshProgress {
  readonly done: number;
  readonly left: number;
  /** How many of the `done` its results had included before. */
  readonly reread?: number;
}

/** Brings a job's results up to date with one snapshot of the catalog: it plans, computes, and publishes in one commit. */
export async function refresh(
  context: RefreshContext,
  job: JobSpec,
  operatorState: OperatorState,
  request: RefreshRequest,
): Promise<RefreshProgress> {
  const snapshot = await context.catalog.snapshot();
  if (isFenced(currentEntry(snapshot, job), context.host, context.clock.now()))
    throw conflict(`A re-run or a seal of "${job.name}" is about to be published.`);

  const whole = planRefresh(snapshot, job, request);
  // The state of a `process` step is one for all times, so all of its job's results move together.
  const plan = whole.replay ? whole : { ...whole, units: unitsForOneTurn(whole.units, request.quickOnly ?? false) };
  if (!isNothingToDo(plan)) await carryOut(context, { snapshot, job, plan, operatorState, request });

  const done = inputRowsOf(plan.units);
  const reread = plan.units.reduce((sum, { rereadRows = 0 }) => sum + rereadRows, 0);
  return { done, left: inputRowsOf(whole.units) - done, reread };
}

/** The small units, up to a budget, and then one of the others. */
function unitsForOneTurn(units: readonly RefreshUnit[], quickOnly: boolean): RefreshUnit[] {
  const small = units.filter(({ rows }) => rows <= limits.quickRows);
  const quick = takeWhileUnder(small, ({ rows }) => rows, limits.quickRows);
  const bulk = units.find((unit) => !quick.includes(unit));
  return bulk && !quickOnly ? [...quick, bulk] : quick;
}

function isNothingToDo({ units, untouched, frozen, replay }: RefreshPlan): boolean {
  return units.length === 0 && untouched.length === 0 && frozen.length === 0 && !replay;
}

/** Each unit counts as at least one row, since its estimate may be zero though it has work. */
function inputRowsOf(units: readonly RefreshUnit[]): number {
  return units.reduce((sum, unit) => sum + Math.max(Math.round(unit.rows), 1), 0);
}

interface PlannedRefresh {
  readonly snapshot: Snapshot;
  readonly job: JobSpec;
  readonly plan: RefreshPlan;
  readonly operatorState: OperatorState;
  readonly request: RefreshRequest;
}

/** The local caches of `process` state are committed only after the results are, and rolled back if those aren't. */
async function carryOut(context: RefreshContext, planned: PlannedRefresh): Promise<void> {
  const { job, plan, operatorState, request } = planned;
  const token = context.host.newId();
  const began = context.clock.now();
  try {
    const tasks = request.quickOnly ? context.tasks.quick() : context.tasks;
    await tasks.run(request.signal, (task) => computeAndPublish(task, planned, token));
  } catch (error) {
    if (plan.replay) operatorState.rollBackProcessCaches();
    throw error;
  }
  context.activity.refreshed(job.name, context.clock.now() - began);
  if (plan.replay) operatorState.commitProcessCaches(token);
}

async function computeAndPublish(task: StorageTask, planned: PlannedRefresh, token: string): Promise<void> {
  const { snapshot, job, plan, operatorState, request } = planned;
  const { coverage } = plan;
  const evaluation: Evaluation = {
    ...evaluationOf(task, task.pin(snapshot), job, coverage, operatorState.fallbacks()),
    exchange: request.exchangeFor?.(token),
  };
  const staged = await computeAll(task, evaluation, planned, token);

  const { extents } = evaluation.sessions;
  await publish(task, job, {
    base: plan.entry,
    staged: [staged],
    guard: request.guard,
    outcome: {
      computed: [{ times: timesOf(plan.units), coverage }],
      untouched: { times: plan.untouched, coverage },
      frozen: plan.frozen,
      newGaps: gapsFromExpiry(snapshot, job.plan, plan, extents),
      extents,
      state: plan.replay && { coverage, token, timers: operatorState.timerMarks(job.plan, evaluation.exchange) },
    },
  });
}

/** Computes each unit. In bulk, `process` steps run first, since later steps read their calls. */
async function computeAll(
  task: ScanTask & WriteTask,
  evaluation: Evaluation,
  planned: PlannedRefresh,
  token: string,
): Promise<StagedResults> {
  const { snapshot, job, plan, operatorState } = planned;
  const staged = new StagedResults(task, job);
  staged.noteChanged(plan.passedOver, "records");
  const recordChanges = changeRecorder(task, snapshot, job, staged, operatorState);

  const revision = plan.entry.revision + 1;

  const bulkUnits: RefreshUnit[] = [];
  for (const unit of plan.units) {
    const patches = unit.live && (await computeChanges(evaluation, operatorState, { ...unit.live, times: unit.times }));
    if (patches) await staged.applyLive(patches, hasSinks(snapshot, job.name), revision);
    else bulkUnits.push(unit);
  }

  if (plan.replay && plan.units.length > bulkUnits.length) {
    operatorState.noteCallsMade(token);
  } else if (plan.replay) {
    const rejects = await replayAll(evaluation, operatorState, plan.replay);
    if ("since" in plan.replay) await stageCallsSince(evaluation, staged, plan.replay.since, rejects);
    else await stageCallChanges(evaluation, staged, revision, rejects);
  }

  for (const { times } of bulkUnits) {
    const computed = await computeWhole(evaluation, times);
    await staged.replaceResults(computed);
    const recomputation = { times, coverage: plan.coverage, extents: evaluation.sessions.extents, isRerun: false };
    await recordChanges(computed, recomputation);
  }
  return staged;
}
