import { limits } from "../base/limits.ts";
import type { JobSpec } from "../builder/job.ts";
import type { Lease } from "../catalog/entries.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import type { Watched } from "../catalog/watch.ts";
import { streamsOf } from "../operators/common/analysis/tree.ts";
import type { Host } from "../ports/host.ts";
import type { BulkWorkers } from "../storage/bulk-workers.ts";

/** What tells whether other processes may be making the work that this one waits for. */
export interface PollContext {
  readonly host: Host;
  readonly fleet: BulkWorkers | undefined;
}

/** A job's own entry and its streams': all that its rows and their status follow from. */
export function entriesOf(job: JobSpec): Watched {
  const streams = streamsOf(job.plan);
  return (snapshot) => [snapshot.get("job", job.name), ...streams.map(({ name }) => snapshot.get("stream", name))];
}

/**
 * How long to wait before looking for work that these leases' owners make. This process's own commits wake it at
 * once, so it has to look often only while another process holds one.
 */
export function pollMs(
  { host, fleet }: PollContext,
  snapshot: Snapshot,
  leases: readonly string[],
  oftenMs: number,
): number {
  const isOurs = (lease: Lease | undefined): boolean => lease?.machine === host.machine && lease.pid === host.pid;
  return !fleet && leases.every((name) => isOurs(snapshot.get("lease", name)))
    ? limits.idlePollMs
    : Math.min(oftenMs, limits.idlePollMs);
}
