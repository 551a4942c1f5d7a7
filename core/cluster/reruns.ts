import { ContinuumError, DetachedError, invalid } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import { withRetries } from "../base/supervise.ts";
import type { JobSpec } from "../builder/job.ts";
import type { RerunEntry, RerunReport } from "../catalog/fleet-entries.ts";
import { rerunLease } from "../catalog/leases.ts";
import { type Draft, timeOf } from "../catalog/snapshot.ts";
import { changedSince, waitForChange } from "../catalog/watch.ts";
import { checkRollback } from "../engine/refresh/versions.ts";
import { planRerun } from "../engine/rerun/plan-rerun.ts";
import type { RerunRequest } from "../engine/rerun/rerun.ts";
import { rerunStatus } from "../serving/reports/rerun-report.ts";
import type { Runtime } from "../storage/runtime.ts";
import type { Fleet } from "./fleet.ts";

/** Lists a re-run in the catalog, where it is the fleet's to finish, and gives its id. */
export async function startRerun(runtime: Runtime, fleet: Fleet, job: JobSpec, request: RerunRequest): Promise<string> {
  const { range, dryRun, rollback, signal } = request;
  const id = runtime.host.newId();
  const list = (draft: Draft): void => {
    if (!dryRun) checkRollback(draft, job, rollback);
    planRerun(draft, job, range, Infinity);
    const now = timeOf(draft.stamp);
    for (const old of draft.all("rerun", job.name))
      if (now - (old.endedAt ?? now) > limits.rerunKeepMs) draft.delete("rerun", old.id, job.name);
    const entry = {
      id,
      generation: fleet.generation,
      range,
      dryRun,
      rollback,
      state: "running",
      startedAt: now,
    } as const;
    if (!draft.get("rerun", id, job.name)) draft.put("rerun", id, entry, job.name);
  };
  await withRetries(runtime, `re-running "${job.name}"`, signal, () => runtime.catalog.commit(list));
  // Workers assign it themselves within a second, if this doesn't.
  await fleet.assign(rerunLease(id), { kind: "rerun", job: job.name, id }).catch(() => {});
  return id;
}

/** Waits for its end. Stopping the wait doesn't stop the re-run. */
export async function awaitRerun(
  runtime: Runtime,
  job: JobSpec,
  id: string,
  { signal, onProgress }: RerunRequest,
): Promise<RerunReport> {
  while (!signal?.aborted) {
    const snapshot = await withRetries(
      runtime,
      "following a re-run",
      signal,
      () => runtime.catalog.snapshot(),
      Infinity,
    ).catch(() => undefined);
    const entry = snapshot?.get("rerun", id, job.name);
    if (!snapshot) break;
    if (entry?.report) return entry.report;
    if (entry?.error) throw new ContinuumError(entry.error.kind, entry.error);
    if (entry?.state !== "running")
      throw new ContinuumError("unavailable", {
        problem: `The re-run of "${job.name}" was cancelled.`,
        remedy: "Nothing was changed.",
      });
    const { done, total } = rerunStatus(snapshot, entry);
    if (total > 0) onProgress?.({ task: `Re-running ${job.name}`, done, total });
    await waitForChange(
      runtime,
      changedSince((seen) => [seen.get("rerun", id, job.name)], snapshot),
      limits.backoffMsMin,
      signal,
    );
  }
  throw new DetachedError("unavailable", {
    problem: `The re-run of "${job.name}" goes on without this process.`,
    remedy: `"continuum status" shows its progress, and "continuum rerun ${job.name} --cancel" ends it.`,
  });
}

/** One of a job's, or all that are running. The commit that swaps checks for this, so it is one or the other. */
export function cancelReruns(draft: Draft, job: string, id: string | undefined): string[] {
  const running = draft.all("rerun", job).filter((entry) => entry.state === "running" && entry.id === (id ?? entry.id));
  if (running.length === 0)
    throw invalid(
      `Job "${job}" has no re-run${id === undefined ? "" : ` ${id}`} under way.`,
      '"continuum status" lists them.',
    );
  for (const entry of running) endRerun(draft, job, entry, { state: "cancelled" });
  return running.map((entry) => entry.id);
}

/** Chunks that were uploaded and are not now listed are left to the sweeper. */
export function endRerun(
  draft: Draft,
  job: string,
  entry: RerunEntry,
  ending: Pick<RerunEntry, "state" | "report" | "error">,
): void {
  forgetChunks(draft, entry.id);
  draft.put("rerun", entry.id, { ...entry, ...ending, basis: undefined, endedAt: timeOf(draft.stamp) }, job);
}

export function forgetChunks(draft: Draft, id: string): void {
  for (const index of draft.ids("chunk", id)) draft.delete("chunk", index, id);
  draft.delete("hold", id);
}
