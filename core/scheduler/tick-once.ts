import { ContinuumError } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import { foreverMs } from "../base/time/duration.ts";
import { allTime } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import { jobLease, streamLease, unguarded } from "../catalog/leases.ts";
import { countOffsets, offsetsOf } from "../catalog/offsets.ts";
import type { StreamEntry } from "../catalog/stream/entries.ts";
import { streamIn } from "../catalog/stream/read.ts";
import { wholeStream } from "../catalog/stream/reader-share.ts";
import { refresh } from "../engine/refresh/refresh.ts";
import { bulkRowsOf } from "../operators/common/analysis/costs.ts";
import { isMirror } from "../operators/mirror/step.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { checkpoint } from "../storage/source/checkpoint.ts";
import { readableHoles } from "../storage/source/plan-reads.ts";
import { HeadReader } from "./head/head-reader.ts";
import type { Ownership } from "./lease-holder.ts";
import type { OnceRun } from "./run-once.ts";
import { LiveJob } from "./tick/live-job.ts";

/**
 * Takes what the logs hold now through one tick, so that a test of a job runs the code that a live run does. It does only
 * what it can, and leaves the rest to the refreshes that follow, which also report any error.
 */
export async function tickOnce(run: OnceRun): Promise<void> {
  const { context, project, signal } = run;
  if (project.jobs.some(isMirror)) return;
  const leases = [...project.streams.map(streamLease), ...project.jobs.map(jobLease)];
  await owningAll(run, leases, async (ownershipOf) => {
    const entries: StreamEntry[] = [];
    for (const stream of project.streams)
      entries.push(streamIn(await checkpoint(context, stream, unguarded), stream.name));
    // A backlog is read in bulk, and results for only some of the records would be ones that no other run gives.
    if (!project.streams.every((stream, at) => isAllHead(stream, entries[at] as StreamEntry))) return;
    if (entries.every((entry) => readableHoles(entry).length === 0)) return;

    const jobs = project.jobs.map(
      (job) => new LiveJob(context, atOneLevel(job), project.operatorStateOf(job), ownershipOf(jobLease(job))),
    );
    try {
      for (const [at, live] of jobs.entries()) await attach(run, project.jobs[at] as JobSpec, live, ownershipOf);
      for (const [at, stream] of project.streams.entries()) {
        const head = new HeadReader(context, stream, ownershipOf(streamLease(stream)).guard, wholeStream);
        await head.readAll(entries[at] as StreamEntry, signal).finally(() => head.close());
      }
    } finally {
      for (const live of jobs) await live.close();
    }
  }).catch((error: unknown) => {
    if (!(error instanceof ContinuumError) || error.kind === "bug") throw error;
  });
}

function isAllHead({ skipOlderThanMs }: StreamSpec, entry: StreamEntry): boolean {
  const unread = countOffsets(offsetsOf(readableHoles(entry)));
  return unread <= (skipOlderThanMs === undefined ? limits.headOffsets : 0);
}

/** With one level that is never due, a job publishes only when it is closed, and so once for all of its streams. */
function atOneLevel(job: JobSpec): JobSpec {
  return { ...job, levels: [{ ageMs: foreverMs, everyMs: foreverMs }] };
}

/** A job that is behind, or whose `process` steps have never run, needs a refresh before it can attach. */
async function attach(
  { context, project, signal }: OnceRun,
  job: JobSpec,
  live: LiveJob,
  ownershipOf: OwnershipOf,
): Promise<void> {
  const { guard } = ownershipOf(jobLease(job));
  const request = { scope: [allTime], rowsMax: bulkRowsOf(job.plan, context.memory), guard, signal };
  await refresh(context, job, project.operatorStateOf(job), request);
  await live.attach([context.clock.now()]);
}

type OwnershipOf = (lease: string) => Ownership;

/** Does `work` under all of some leases, or not at all if another run has any of them. */
async function owningAll(
  { leases, signal }: OnceRun,
  names: readonly string[],
  work: (ownershipOf: OwnershipOf) => Promise<void>,
): Promise<void> {
  const owned = new Map<string, Ownership>();
  const ownRest = async ([name, ...rest]: readonly string[]): Promise<void> => {
    if (name === undefined) return work((lease) => owned.get(lease) as Ownership);
    await leases.tryOwning(name, signal, (ownership) => {
      owned.set(name, ownership);
      return ownRest(rest);
    });
  };
  await ownRest(names);
}
