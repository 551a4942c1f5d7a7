import { limits } from "../../base/limits.ts";
import { formatInstant, formatRange, timestampRange } from "../../base/time/instant.ts";
import { allTime, hull, intersect, overlaps, type Range, type Ranges, since, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/jobs/read.ts";
import { isLive, jobLease, streamLease } from "../../catalog/leases.ts";
import { byPartition, countOffsets, offsetsOf, parsePartitionKey } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { missingHoles, missingTimes, unreadTimes } from "../../catalog/streams/holes.ts";
import { batchesIn, streamIn, sumCounts } from "../../catalog/streams/read.ts";
import { earlyRejectsTable, rejectsTable } from "../../engine/compute/tables.ts";
import type { RefreshContext } from "../../engine/refresh/refresh.ts";
import { rejectsOf, rowsIn } from "../../engine/sinks/sink-rejects.ts";
import { extentOf, inputStatus, jobStatus, statuses } from "../../engine/status.ts";
import { affectedBy } from "../../operators/common/analysis/reach.ts";
import { streamsOf } from "../../operators/common/analysis/tree.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { Status } from "../../ports/sink.ts";
import { layersOf } from "../../storage/results/read-results.ts";
import { holeReport } from "./catalog-report.ts";
import { jobFailures, streamFailures } from "./failure-report.ts";
import type { JobStatus, SinkStatus, StreamStatus } from "./reports.ts";
import { rerunStatus } from "./rerun-report.ts";

const instantOrNull = (ms: number): string | null => (ms <= timestampRange.from ? null : formatInstant(ms));

export function streamReport(
  { host, clock }: Pick<RefreshContext, "clock" | "host">,
  snapshot: Snapshot,
  stream: StreamSpec,
): StreamStatus {
  const now = clock.now();
  const entry = streamIn(snapshot, stream.name);
  const unread = countOffsets(offsetsOf(entry.holes.filter(({ kind }) => kind === "unread")));
  const lease = snapshot.get("lease", streamLease(stream));
  const rate = unread > 0 && entry.recovery && now - entry.recovery.at < 4 * limits.leaseMs ? entry.recovery.rate : 0;
  return {
    name: stream.name,
    frontier: instantOrNull(entry.frontier),
    newest: instantOrNull(entry.newest),
    ...sumCounts([entry.expired, ...batchesIn(snapshot, stream.name)]),
    unread,
    rate: rate || null,
    secondsLeft: rate ? Math.ceil(unread / rate) : null,
    holes: missingHoles(entry).map(holeReport),
    failures: streamFailures(snapshot, stream.name, lease !== undefined && isLive(lease, host, now)),
  };
}

export function jobReport(
  { host, clock }: Pick<RefreshContext, "clock" | "host">,
  snapshot: Snapshot,
  job: JobSpec,
): JobStatus {
  const entry = jobIn(snapshot, job);
  const map = jobStatus(snapshot, job);
  const lease = snapshot.get("lease", jobLease(job));
  const owner = lease && isLive(lease, host, clock.now()) ? `${lease.machine} ${lease.pid}` : null;
  // From the first record to the last or to the frontier, and over every hole, since one may hold any of them.
  const { gap, partial, provisional } = inputStatus(snapshot, job.plan, entry.extents);
  const extent = extentOf(snapshot, job.plan, entry);
  const settled = { from: extent[0]?.from ?? allTime.to, to: provisional[0]?.from ?? allTime.from };
  const shown = intersect(hull(union(extent, gap, partial, [settled])), since(entry.keptFrom));
  const ranges = statuses.flatMap((status) => intersect(map[status], shown).map((range) => ({ ...range, status })));
  return {
    name: job.name,
    version: job.version,
    currentVersion: snapshot.get("job", job.name)?.version ?? null,
    owner,
    ranges: ranges
      .sort((a, b) => a.from - b.from)
      .map(({ status, ...range }) => ({
        ...formatRange(range),
        status,
        ...(status !== "complete" && { reason: reasonFor(snapshot, job, status, range, owner !== null) }),
      })),
    threw: [rejectsTable(job), earlyRejectsTable(job)].some((table) => layersOf(snapshot, table, [allTime]).length > 0),
    failures: jobFailures(snapshot, job.name, owner !== null),
    sinks: job.sinks.map(({ name }) => sinkReport(snapshot, job.name, name)),
    reruns: snapshot.all("rerun", job.name).map((rerun) => rerunStatus(snapshot, rerun)),
  };
}

function sinkReport(snapshot: Snapshot, job: string, name: string): SinkStatus {
  const entry = snapshot.get("sink", name, job);
  const waiting = snapshot.all("outbox", job).filter(({ revision }) => revision > (entry?.cursor.revision ?? 0));
  return {
    name,
    pending: entry ? waiting.reduce((sum, { rows }) => sum + rows, 0) : null,
    rejected: rowsIn(rejectsOf(snapshot, job, name)),
    failingSince: entry?.failure ? formatInstant(entry.failure.since) : null,
    failure: entry?.failure?.message ?? null,
  };
}

/** What holds a range back, and what would release it, in plain words. */
export function reasonFor(
  snapshot: Snapshot,
  job: JobSpec,
  status: Exclude<Status, "complete">,
  range: Range,
  isRunning: boolean,
): string {
  const entry = jobIn(snapshot, job);
  const reaches = (stream: StreamSpec, times: Ranges): boolean =>
    overlaps(
      affectedBy(job.plan, (name) => (name === stream.name ? times : []), entry),
      [range],
    );
  const each = (reason: (stream: StreamSpec) => string[]): string => streamsOf(job.plan).flatMap(reason).join(" ");
  const start = isRunning
    ? ""
    : ' No run has this job. Unless one is about to take it over, start one with "continuum run".';
  switch (status) {
    case "gap":
      return (
        each((stream) => {
          const state = streamIn(snapshot, stream.name);
          if (!reaches(stream, missingTimes(state))) return [];
          const holes = missingHoles(state).filter((hole) => reaches(stream, [hole.times]));
          const named = holes
            .slice(0, 3)
            .map(
              ({ lane, from, to, kind }) =>
                `offsets ${from} to ${to} of partition ${parsePartitionKey(lane).partition} were ${kind}`,
            );
          const remedy = holes.some(({ kind }) => kind === "skipped")
            ? "A re-run of the range reads what was skipped."
            : `To go on without them, run "continuum catalog ${stream.name} --accept".`;
          return [
            `In "${stream.name}", ${named.join("; ")}${holes.length > 3 ? `; and ${holes.length - 3} more` : ""}. ${remedy}`,
          ];
        }) ||
        (range.from < entry.keptFrom
          ? 'These results are older than the job\'s "keep".'
          : "Some of the input has expired from the archive, so these results can't be brought up to date.")
      );
    case "partial":
      return `${each((stream) => {
        const state = streamIn(snapshot, stream.name);
        if (!reaches(stream, unreadTimes(state))) return [];
        const waits = byPartition(state.partitions).flatMap(([lane, { unreachable, stable, end }]) => {
          const partition = `Partition ${parsePartitionKey(lane).partition} of "${stream.name}"`;
          return unreachable
            ? [`${partition} can't be reached: ${unreachable.reason}`]
            : stable < end
              ? [`${partition} has an open transaction at offset ${stable}.`]
              : [];
        });
        const unread = countOffsets(offsetsOf(state.holes.filter(({ kind }) => kind === "unread")));
        return [
          ...(unread > 0 ? [`${unread} offsets of "${stream.name}" are not read yet.`] : []),
          ...waits.slice(0, 3),
          ...(state.upstream?.unread.length
            ? [state.upstream.down ?? `The site of "${stream.name}" is still reading its own backlog.`]
            : []),
        ];
      })}${start}`;
    case "stale":
      return `Records have been read that these results don't include yet.${start}`;
    case "outdated":
      return `An earlier version of the job computed these results. To replace them, run "continuum rerun ${job.name}" over the range.`;
    case "provisional":
      return each((stream) => {
        const { frontier } = streamIn(snapshot, stream.name);
        if (!reaches(stream, since(frontier))) return [];
        const mover = {
          events: "newer records arrive",
          clock: "time passes",
          manual: `you run "continuum advance ${stream.name}"`,
        }[stream.progress];
        const at = instantOrNull(frontier);
        return [
          `"${stream.name}" ${at ? `is complete only up to ${at}` : "has no frontier yet"}; that moves when ${mover}.`,
        ];
      });
  }
}
