import { taskGroup } from "../base/concurrency.ts";
import { invalid } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import { type RetryContext, rethrowAsTransient, supervise, withRetries } from "../base/supervise.ts";
import type { MirrorJob } from "../builder/job-graph.ts";
import { mirrorIn } from "../catalog/job/mirror.ts";
import { jobIn } from "../catalog/job/read.ts";
import { noteMirror, requestCatchUp } from "../catalog/job/transitions.ts";
import { type Guard, jobLease } from "../catalog/leases.ts";
import { currentEntry } from "../engine/versions.ts";
import type { TaskContext } from "../storage/tasks/task-runner.ts";
import type { LeaseHolder, Ownership } from "./lease-holder.ts";
import { nextJobChore } from "./maintain-job.ts";
import { doChore, type Maintained, type MaintenanceRounds } from "./maintenance-rounds.ts";

/** What talks to the other sites. */
export interface MirrorCopier {
  /** Copies all that a mirror lacks as of now. If its site is down, it only notes that. */
  updateMirror(job: MirrorJob, ownership: Ownership): Promise<void>;
}

/** What keeping a mirror up to date uses. */
export interface MirrorContext extends RetryContext, TaskContext {
  readonly maintenance: MaintenanceRounds;
  readonly site: MirrorCopier | undefined;
}

function copierOf({ site }: MirrorContext, { name }: MirrorJob): MirrorCopier {
  if (site) return site;
  throw invalid(
    `"${name}" is another site's table, and a test harness reaches no other site.`,
    "Give the job under test a local job's results() in its place.",
  );
}

/** Keeps a mirror up to date until stopped. One loop asks its site for changes, and another compacts its rows. */
export function followMirror(context: MirrorContext, job: MirrorJob, { guard, signal }: Ownership): Promise<void> {
  const copier = copierOf(context, job);
  const copyTurn = async (stop: AbortSignal): Promise<void> => {
    const { wanted } = jobIn(await context.catalog.snapshot(), job);
    try {
      await copier.updateMirror(job, { guard, signal: stop });
    } finally {
      // A `run --once` must not wait for ever on a mirror that keeps failing. Its status says that it is behind.
      if (!stop.aborted) await noteServed(context, job, wanted, guard);
    }
    await context.clock.sleep(limits.sitePollMs, stop);
  };
  const doing = `folding the results of "${job.name}"`;
  const maintained: Maintained = { kind: "job", name: job.name, doing, nextChore: () => nextJobChore(context, job) };
  const maintenanceTurn = (stop: AbortSignal): Promise<void> => context.maintenance.maintain(maintained, guard, stop);
  return taskGroup(signal, [
    (stop) => supervise(context, `refreshing "${job.name}"`, stop, () => copyTurn(stop).catch(rethrowAsTransient)),
    (stop) => supervise(context, doing, stop, () => maintenanceTurn(stop).catch(rethrowAsTransient)),
  ]);
}

async function noteServed(
  { catalog }: MirrorContext,
  { name }: MirrorJob,
  served: number | undefined,
  guard: Guard,
): Promise<void> {
  if (served === mirrorIn(catalog.latest, name).served) return;
  await catalog.commit((draft) => {
    guard(draft);
    noteMirror(draft, name, { served });
  });
}

/** Updates a mirror once, or waits for the live run that has it to ask its site afresh. */
export async function catchUpMirror(
  context: MirrorContext,
  job: MirrorJob,
  leases: LeaseHolder,
  signal: AbortSignal,
): Promise<void> {
  const copier = copierOf(context, job);
  const update = async (ownership: Ownership): Promise<void> => {
    const retrying = <T>(work: () => Promise<T>): Promise<T> =>
      withRetries(context, `refreshing "${job.name}"`, signal, work);
    await retrying(() => copier.updateMirror(job, ownership));
    while (await retrying(() => doChore(nextJobChore(context, job), ownership.guard, ownership.signal)));
  };
  let askedAt: number | undefined;
  const isUpdatedByOwner = async (): Promise<boolean> => {
    const { snapshot, result: wanted } = await context.catalog.commit((draft) => {
      currentEntry(draft, job);
      const stamp = askedAt ?? draft.stamp;
      requestCatchUp(draft, job, stamp);
      return stamp;
    });
    askedAt = wanted;
    return (mirrorIn(snapshot, job.name).served ?? 0) >= wanted;
  };
  await leases.own(jobLease(job), signal, update, isUpdatedByOwner);
}
