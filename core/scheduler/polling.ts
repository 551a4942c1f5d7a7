import { limits } from "../base/limits.ts";
import type { RetryContext } from "../base/supervise.ts";
import { supervise } from "../base/supervise.ts";
import type { JobSpec } from "../builder/job.ts";
import type { Lease } from "../catalog/entries.ts";
import type { WatchContext } from "../catalog/watch.ts";
import { pollingMs } from "../catalog/watch.ts";
import type { EntryKey } from "../catalog/watchers.ts";
import { allUpstreamJobsOf, streamsOf, timerStepsOf, upstreamJobsOf } from "../operators/common/analysis/tree.ts";
import type { Step } from "../operators/step.ts";
import type { Host } from "../ports/host.ts";
import type { BulkWorkers } from "../storage/bulk-workers.ts";

/** What tells whether other processes may be making the work that this one waits for. */
export interface PollContext extends WatchContext {
  readonly host: Host;
  readonly fleet: BulkWorkers | undefined;
}

/** The entries of a plan's streams, and of the jobs that it reads. */
export function sourceEntriesOf(plan: Step): EntryKey[] {
  return [
    ...streamsOf(plan).map(({ name }): EntryKey => ["stream", name]),
    ...upstreamJobsOf(plan).map(({ name }): EntryKey => ["job", name]),
  ];
}

/** A job's own entry, its sources' and theirs: all that its rows and their status follow from. */
export function entriesOf(job: JobSpec): EntryKey[] {
  return [["job", job.name], ...[job, ...allUpstreamJobsOf(job.plan)].flatMap(({ plan }) => sourceEntriesOf(plan))];
}

/** What moves a job's horizons, beside its own sources: the sources of the jobs that it reads. */
export function horizonEntriesOf({ plan }: JobSpec): EntryKey[] {
  return timerStepsOf(plan).flatMap((step) => allUpstreamJobsOf(step).flatMap((job) => sourceEntriesOf(job.plan)));
}

export function isOurs(host: Host, lease: Lease | undefined): boolean {
  return lease?.machine === host.machine && lease.pid === host.pid;
}

/**
 * How long to wait before looking for work that these leases' owners make. This process's own commits wake it at once,
 * and `pollCatalog` finds the odd commit of a command, so it has to look only while another process holds one.
 */
export function pollMs({ catalog, host, fleet }: PollContext, leases: readonly string[], oftenMs: number): number {
  const areAllOurs = !fleet && leases.every((name) => isOurs(host, catalog.latest.get("lease", name)));
  return areAllOurs ? Infinity : pollingMs(catalog, oftenMs);
}

/** Looks for other processes' commits now and then, on behalf of all of a process's watchers. */
export function pollCatalog(
  context: RetryContext & WatchContext,
  signal: AbortSignal,
  doing = "watching the catalog",
): Promise<void> {
  return supervise(context, doing, signal, async () => {
    await context.clock.sleep(limits.idlePollMs, signal);
    if (!signal.aborted) await context.catalog.snapshot();
  });
}
