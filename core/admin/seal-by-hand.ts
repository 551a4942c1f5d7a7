import { invalid } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import { formatInstant, formatRange } from "../base/time/instant.ts";
import { allTime, intersect } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import { jobIn } from "../catalog/job/read.ts";
import { sealedTo } from "../catalog/job/seal.ts";
import { requestCatchUp } from "../catalog/job/transitions.ts";
import { jobLease, liveLease, unguarded } from "../catalog/leases.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import type { RefreshContext } from "../engine/refresh/refresh.ts";
import { checkSealBoundary, type Obstacle } from "../engine/seal/plan-seal.ts";
import { type SealOutcome, seal } from "../engine/seal/seal.ts";
import { extentOf } from "../engine/status.ts";
import { allUpstreamJobsOf, readsAdjustmentsOf } from "../operators/common/analysis/tree.ts";
import { IncompleteError } from "../serving/reports/query.ts";
import { reasonFor } from "../serving/reports/status-reasons.ts";
import type { StorageTask } from "../storage/tasks/task.ts";

/** Sealing and unsealing record the job's version and use its columns, so they need the code that is running. */
function checkCanSeal(snapshot: Snapshot, job: JobSpec, boundary: number): void {
  checkSealBoundary(job, boundary);
  const version = snapshot.get("job", job.name)?.version;
  if (version === job.version) return;
  if (version === undefined) throw invalid(`Job "${job.name}" has never run.`, 'Run "continuum run --once" first.');
  throw invalid(
    `Job "${job.name}" is at version ${version}, and this code is ${job.version}.`,
    'Use the config that is running, or make this code current with "continuum run --once".',
  );
}

/** Unsealing books adjustments in an earlier period. A job that has sealed that period would never bill them. */
export function checkCanUnseal(snapshot: Snapshot, job: JobSpec, jobs: readonly JobSpec[], from: number): void {
  checkCanSeal(snapshot, job, from);
  const buildsOnAdjustments = (reader: JobSpec): boolean =>
    [reader, ...allUpstreamJobsOf(reader.plan)].some(({ plan }) => readsAdjustmentsOf(plan, job.name));
  const isSealedPast = (each: JobSpec): boolean => sealedTo(jobIn(snapshot, each)) > from;
  const reader = isSealedPast(job) && jobs.findLast((each) => buildsOnAdjustments(each) && isSealedPast(each));
  if (!reader) return;
  throw invalid(
    `"${reader.name}" builds on the adjustments of "${job.name}", and is sealed past ${formatInstant(from)}, so it would miss those that are booked there.`,
    `Unseal "${reader.name}" first.`,
  );
}

/** Seals a job up to a time, or says why it can't. If a live run has only to take in what has been read, this waits for it. */
export async function sealByHand(
  context: RefreshContext,
  task: StorageTask,
  job: JobSpec,
  to: number,
): Promise<SealOutcome> {
  const { catalog, clock, host } = context;
  const asked = await catalog.snapshot();
  checkCanSeal(asked, job, to);
  const deadline = clock.now() + limits.sealWaitMs;
  for (;;) {
    const outcome = await seal(task, job, { to, asOf: asked.stamp, guard: unguarded });
    const { snapshot, obstacles } = outcome;
    if (obstacles.length === 0) return outcome;
    const isRunning = liveLease(snapshot, jobLease(job), host, clock.now()) !== undefined;
    const lasting = obstacles.filter(({ status }) => status !== "stale");
    if (!isRunning || lasting.length > 0 || clock.now() >= deadline) throw refusal(snapshot, job, obstacles, isRunning);

    await catalog.commit((draft) => {
      for (const each of [...allUpstreamJobsOf(job.plan), job]) requestCatchUp(draft, each, asked.stamp);
    });
    await clock.sleep(limits.backoffMsMin, task.signal);
    task.signal?.throwIfAborted();
  }
}

function refusal(
  snapshot: Snapshot,
  job: JobSpec,
  obstacles: readonly Obstacle[],
  isRunning: boolean,
): IncompleteError {
  const [{ times, status }] = obstacles as [Obstacle];
  // For a range with no start, the message names the time of the first record.
  const [withRecords] =
    times.from === allTime.from ? intersect([times], extentOf(snapshot, job.plan, jobIn(snapshot, job))) : [];
  return new IncompleteError(
    `Nothing was sealed, since "${job.name}" is ${status === "gap" ? "a gap" : status} from ${formatInstant((withRecords ?? times).from)} to ${formatInstant(times.to)}, and only complete rows can be.`,
    reasonFor(snapshot, job, status, times, isRunning),
    obstacles.map((each) => ({ ...formatRange(each.times), status: each.status })),
  );
}
