import { conflict } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { takeWhileUnder } from "../../base/take-while-under.ts";
import { allTime, intersect, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { JobEntry } from "../../catalog/entries.ts";
import type { Extents } from "../../catalog/jobs/extents.ts";
import { changeSlices } from "../../catalog/jobs/slices.ts";
import { type Guard, isFenced } from "../../catalog/leases.ts";
import { type Snapshot, timeOf } from "../../catalog/snapshot.ts";
import { expiredTimes } from "../../catalog/streams/holes.ts";
import { shardExchange } from "../../cluster/shards/exchange.ts";
import { affectedBy } from "../../operators/common/analysis/reach.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import { spoiledByExpiry } from "../../operators/process/vanished-input.ts";
import type { Runtime } from "../../storage/runtime.ts";
import { Task } from "../../storage/task.ts";
import { Announcer } from "./announcer.ts";
import {
  computeChanges,
  computeWhole,
  evaluationOf,
  publishChanges,
  publishWhole,
  replayAll,
  rowsTable,
} from "./compute.ts";
import { planCauses } from "./plan-causes.ts";
import { planRefresh, type RefreshPlan, type RefreshUnit } from "./plan-refresh.ts";
import { StagedResults } from "./staged-results.ts";
import { currentEntry } from "./versions.ts";

export interface RefreshRequest {
  /** The output times to bring up to date. */
  readonly scope: Ranges;
  /** Input rows in one unit of bulk work, of which a refresh does at most one. */
  readonly rowsMax: number;
  /** Leave all bulk work for another call, so that what is quick is published at once. */
  readonly quickOnly?: boolean;
  /** Whether workers hold the job's shards, and are to be asked. */
  readonly isSharded?: boolean;
  readonly guard: Guard;
  readonly signal?: AbortSignal | undefined;
}

/** Input rows, roughly, in what was done and in what is left. `left` is zero only when nothing is. */
export interface Refreshed {
  readonly done: number;
  readonly left: number;
}

/** The one operation: brings slices of one job up to date with one snapshot, and publishes them in one commit. */
export async function refresh(
  runtime: Runtime,
  job: JobSpec,
  operatorState: OperatorState,
  request: RefreshRequest,
): Promise<Refreshed> {
  const snapshot = await runtime.catalog.snapshot();
  if (isFenced(currentEntry(snapshot, job), runtime.host, runtime.clock.now()))
    throw conflict(`A re-run of "${job.name}" is about to swap in.`);
  const plan = planRefresh(snapshot, job, request.scope, request.rowsMax);
  const units = plan.replay ? plan.units : takeUnits(plan.units, request.quickOnly ?? false);
  const rowsIn = (some: readonly RefreshUnit[]): number =>
    some.reduce((sum, unit) => sum + Math.max(Math.round(unit.rows), 1), 0);
  if (units.length > 0 || plan.untouched.length > 0 || plan.frozen.length > 0 || plan.replay) {
    const token = runtime.host.newId();
    const began = runtime.clock.now();
    let published = false;
    try {
      await Task.run(runtime, request.signal, (task) =>
        publish(task, task.pin(snapshot), job, operatorState, { ...plan, units }, token, request),
      );
      published = true;
      runtime.activity.refreshed(job.name, runtime.clock.now() - began);
    } finally {
      if (plan.replay) operatorState.settle(published ? token : undefined);
    }
  }
  return { done: rowsIn(units), left: rowsIn(plan.units) - rowsIn(units) };
}

function takeUnits(units: readonly RefreshUnit[], quickOnly: boolean): RefreshUnit[] {
  const small = units.filter(({ rows }) => rows <= limits.incrementalRows);
  const quick = takeWhileUnder(small, ({ rows }) => rows, limits.incrementalRows);
  const bulk = units.find((unit) => !quick.includes(unit));
  return bulk && !quickOnly ? [...quick, bulk] : quick;
}

async function publish(
  task: Task,
  snapshot: Snapshot,
  job: JobSpec,
  operatorState: OperatorState,
  plan: RefreshPlan,
  token: string,
  { guard, isSharded }: RefreshRequest,
): Promise<void> {
  const { coverage, entry } = plan;
  const revision = entry.revision + 1;
  const exchange = isSharded ? shardExchange(job, guard, token) : undefined;
  const evaluation = { ...evaluationOf(task, snapshot, job, coverage, operatorState.fallbacks()), exchange };
  const publication = new StagedResults(task, job.name);
  const announcer = new Announcer(task, snapshot, job, publication, revision);
  const hasSinks = snapshot.all("sink", job.name).length > 0;
  if (plan.replay) await replayAll(evaluation, operatorState, plan.replay, publication, revision);
  for (const { times, from } of plan.units) {
    const changes = from && (await computeChanges({ ...evaluation, from, operatorState }, times, revision));
    if (changes) {
      await publishChanges(job, publication, changes);
      if (hasSinks) await publication.announce(rowsTable(job), changes.rows, revision, false);
      continue;
    }
    const computed = await computeWhole(evaluation, times);
    await publishWhole(job, publication, computed);
    const { extents } = evaluation.sessions;
    await announcer.announce(computed, planCauses(snapshot, job, { times, coverage, extents, isRerun: false }));
  }

  await task.runtime.catalog.commit((draft) => {
    guard(draft);
    const current = currentEntry(draft, job);
    if (current.revision !== entry.revision || isFenced(current, task.runtime.host, timeOf(draft.stamp)))
      throw conflict(`The results of "${job.name}" changed during a refresh.`);
    publication.apply(draft);
    const state = plan.replay ? { version: job.version, coverage, token } : current.state;
    draft.put("job", job.name, {
      ...current,
      ...slicesAfter(snapshot, job, plan, evaluation.sessions.extents),
      revision,
      extents: evaluation.sessions.extents,
      state,
    });
  });
}

function slicesAfter(
  snapshot: Snapshot,
  job: JobSpec,
  plan: RefreshPlan,
  extents: Extents,
): Pick<JobEntry, "slices" | "gaps" | "rebuilding"> {
  const { entry, coverage } = plan;
  const computed = union(...plan.units.map(({ times }) => times));
  const current = changeSlices(changeSlices(entry.slices, plan.untouched, { coverage }), computed, {
    coverage,
    version: job.version,
  });
  // Results that never had the expired input are the only ones computed over it, and they stay marked.
  const called = plan.replay && ("from" in plan.replay ? plan.replay.from : plan.replay.saved);
  const isAfresh = plan.replay !== undefined && !called;
  const lacking = affectedBy(job.plan, expiredTimes(snapshot), { extents, savedState: !isAfresh });
  const reached = isAfresh
    ? intersect(lacking, [{ from: computed[0]?.from ?? allTime.to, to: allTime.to }])
    : intersect(lacking, computed);
  const spoiled = called ? subtract(spoiledByExpiry(snapshot, job.plan, extents, called, coverage), plan.frozen) : [];
  const unrun = union(entry.slices.filter((slice) => slice.coverage?.stamp === 0));
  return {
    slices: changeSlices(current, plan.frozen, { coverage: null }),
    gaps: union(entry.gaps, reached, spoiled, intersect(lacking, intersect(unrun, plan.untouched))),
    rebuilding: subtract(entry.rebuilding, computed),
  };
}
