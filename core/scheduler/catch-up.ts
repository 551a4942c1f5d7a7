import type { Progress } from "../base/progress.ts";
import { withRetries } from "../base/supervise.ts";
import { allTime, subtract } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import { requestCatchUp } from "../catalog/jobs/transitions.ts";
import { jobLease, streamLease, unguarded } from "../catalog/leases.ts";
import { countOffsets, offsetsOf } from "../catalog/offsets.ts";
import { coverageOf } from "../catalog/streams/coverage.ts";
import { streamIn } from "../catalog/streams/read.ts";
import { refresh } from "../engine/refresh/refresh.ts";
import { stalenessOf } from "../engine/staleness.ts";
import { currentEntry } from "../engine/versions.ts";
import { bulkRowsOf } from "../operators/common/analysis/costs.ts";
import { streamsOf } from "../operators/common/analysis/tree.ts";
import type { OperatorState } from "../operators/common/evaluation/operator-state.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { archive, archiveIfAtRisk } from "../storage/archive/archive.ts";
import { Backlog } from "../storage/source/backlog.ts";
import { checkpoint } from "../storage/source/checkpoint.ts";
import { holesWithin, readableHoles } from "../storage/source/plan-reads.ts";
import type { LeaseHolder } from "./lease-holder.ts";
import { expireResults, maintainJob, maintainStream } from "./maintain.ts";
import type { RunContext } from "./run.ts";

/** A `run --once` in progress. Where a live run owns something, it waits for that run to do the work. */
export interface CatchUp {
  readonly context: RunContext;
  readonly leases: LeaseHolder;
  readonly jobs: readonly JobSpec[];
  readonly signal: AbortSignal;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
}

/** Reads all that a stream's log holds now, and ends with the checkpoint that moves its frontier. */
export async function catchUpStream(
  { context, leases, jobs, signal, onProgress }: CatchUp,
  stream: StreamSpec,
): Promise<void> {
  const retrying = <T>(work: () => Promise<T>): Promise<T> =>
    withRetries(context, `reading "${stream.name}"`, signal, work);
  const noted = offsetsOf(
    readableHoles(streamIn(await retrying(() => checkpoint(context, stream, unguarded)), stream.name)),
  );
  const progress = { task: `Reading ${stream.name}`, done: 0, total: countOffsets(noted) };
  const onRead = (offsets: number): void => {
    progress.done += offsets;
    onProgress?.({ ...progress });
  };
  const isDone = async (): Promise<boolean> =>
    holesWithin(readableHoles(streamIn(await context.catalog.snapshot(), stream.name)), noted).length === 0;
  await leases.own(
    streamLease(stream),
    signal,
    async ({ guard, signal: held }) => {
      const backlog = new Backlog(context, stream, guard);
      await retrying(() => backlog.drain((holes) => holesWithin(holes, noted), held, onRead));
      await retrying(() => archiveIfAtRisk(context, stream, guard, held));
      while (await retrying(() => maintainStream(context, stream, jobs, guard, held)));
    },
    isDone,
  );
  // Another site's records can be fetched again only while it is up, and results should not depend on that.
  if (stream.remote && progress.done > 0) await retrying(() => archive(context, stream, unguarded, signal));
  await retrying(() => checkpoint(context, stream, unguarded));
}

/** Brings all of a job up to date, whatever its freshness levels. */
export async function catchUpJob(
  { context, leases, signal, onProgress }: CatchUp,
  job: JobSpec,
  operatorState: OperatorState,
): Promise<void> {
  const retrying = <T>(work: () => Promise<T>): Promise<T> =>
    withRetries(context, `refreshing "${job.name}"`, signal, work);
  const target = coverageOf(await context.catalog.snapshot(), streamsOf(job.plan));
  const isDone = async (): Promise<boolean> => {
    const { snapshot } = await context.catalog.commit((draft) => {
      currentEntry(draft, job);
      requestCatchUp(draft, job, target.stamp);
    });
    const slices = stalenessOf(snapshot, job.plan, currentEntry(snapshot, job), target);
    return slices.every(
      ({ slice, stale, frozen }) =>
        (slice.coverage?.stamp ?? 0) >= target.stamp || subtract(stale, frozen).length === 0,
    );
  };
  await leases.own(
    jobLease(job),
    signal,
    async ({ guard, signal: held }) => {
      await retrying(() => expireResults(context, job, guard));
      const request = { scope: [allTime], rowsMax: bulkRowsOf(job.plan, context.memory), guard, signal: held };
      for (let done = 0, left = 1; left > 0; ) {
        const turn = await retrying(() => refresh(context, job, operatorState, request));
        [done, left] = [done + turn.done, turn.left];
        if (done > 0) onProgress?.({ task: `Computing ${job.name}`, done, total: done + left });
      }
      while (await retrying(() => maintainJob(context, job, guard, held)));
    },
    isDone,
  );
}

/** What had to wait until the jobs had taken in the stream: compaction and expiry. */
export async function maintainStreamIfFree(
  { context, leases, jobs, signal }: CatchUp,
  stream: StreamSpec,
): Promise<void> {
  await leases.tryOwning(streamLease(stream), signal, async ({ guard, signal: held }) => {
    while (
      await withRetries(context, `archiving "${stream.name}"`, signal, () =>
        maintainStream(context, stream, jobs, guard, held),
      )
    );
  });
}
