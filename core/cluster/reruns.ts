import { ContinuumError, DetachedError } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import type { Logger } from "../base/logger.ts";
import { withRetries } from "../base/supervise.ts";
import type { JobSpec } from "../builder/job.ts";
import type { RerunReport } from "../catalog/cluster/entries.ts";
import { queueRerun } from "../catalog/cluster/reruns.ts";
import type { Draft } from "../catalog/snapshot.ts";
import { changedSince, pollingMs, waitForChange } from "../catalog/watch.ts";
import { planRerun } from "../engine/rerun/plan-rerun.ts";
import type { RerunRequest } from "../engine/rerun/rerun.ts";
import { checkRollback } from "../engine/versions.ts";
import type { LeaseContext } from "../scheduler/lease-holder.ts";
import { rerunStatus } from "../serving/reports/rerun-report.ts";
import type { Fleet } from "./fleet.ts";

/** Queues a re-run in the catalog for the fleet to carry out, and returns its id. */
export async function startRerun(
  context: LeaseContext,
  fleet: Fleet,
  job: JobSpec,
  request: RerunRequest,
): Promise<string> {
  const { range, dryRun, rollback, signal } = request;
  const id = context.host.newId();
  const enqueue = (draft: Draft): void => {
    if (!dryRun) checkRollback(draft, job, rollback);
    // The plan is not kept. Making it refuses an impossible re-run now, before any worker takes it.
    planRerun(draft, job, range, Infinity);
    queueRerun(draft, job.name, { id, generation: fleet.generation, version: job.version, range, dryRun, rollback });
  };
  await withRetries(context, `re-running "${job.name}"`, signal, () => context.catalog.commit(enqueue));
  return id;
}

/** Waits for a re-run to end. Stopping the wait doesn't stop the re-run. */
export async function awaitRerun(
  context: LeaseContext,
  job: JobSpec,
  id: string,
  { signal, onProgress }: RerunRequest,
): Promise<RerunReport> {
  const { clock, host, logger } = context;
  const noticeWaiting = waitingNotice(logger, job);
  while (!signal?.aborted) {
    const snapshot = await withRetries(
      context,
      "following a re-run",
      signal,
      () => context.catalog.snapshot(),
      Infinity,
    ).catch(() => undefined);
    if (!snapshot) break;
    const entry = snapshot.get("rerun", id, job.name);
    if (entry?.report) return entry.report;
    if (entry?.error) throw new ContinuumError(entry.error.kind, entry.error);
    if (entry?.state !== "running")
      throw new ContinuumError("unavailable", {
        problem: `The re-run of "${job.name}" was cancelled.`,
        remedy: "Nothing was changed.",
      });
    const { done, total, waitsForWorker } = rerunStatus(snapshot, entry, host, clock.now());
    noticeWaiting(waitsForWorker, clock.now());
    if (total > 0) onProgress?.({ task: `Re-running ${job.name}`, done, total });
    const pollMs = pollingMs(context.catalog, limits.backoffMsMin);
    await waitForChange(context, changedSince([["rerun", id, job.name]], snapshot), pollMs, signal);
  }
  throw new DetachedError("unavailable", {
    problem: `The re-run of "${job.name}" goes on without this process.`,
    remedy: `"continuum status" shows its progress, and "continuum rerun ${job.name} --cancel" ends it.`,
  });
}

/** Warns once each time that a re-run has been without a worker for longer than it takes to pass from one to another. */
function waitingNotice(logger: Logger, { name }: JobSpec): (isWaiting: boolean, now: number) => void {
  let warnAt: number | undefined;
  return (isWaiting, now) => {
    warnAt = isWaiting ? (warnAt ?? now + limits.leaseMs) : undefined;
    if (warnAt === undefined || now < warnAt) return;
    warnAt = Infinity;
    logger.warn(
      { job: name },
      `The re-run of "${name}" waits, since no worker has its code. Start one, or end it with "continuum rerun ${name} --cancel".`,
    );
  };
}
