import type { Clock } from "../../../base/clock.ts";
import { ContinuumError } from "../../../base/errors.ts";
import { limits } from "../../../base/limits.ts";
import { subtract } from "../../../base/time/ranges.ts";
import { changesAfter } from "../../../catalog/job/outbox.ts";
import { jobIn } from "../../../catalog/job/read.ts";
import { requestCatchUp } from "../../../catalog/job/transitions.ts";
import { jobLease } from "../../../catalog/leases.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import { coverageOf } from "../../../catalog/stream/coverage.ts";
import { planReplay } from "../../../engine/refresh/plan-replay.ts";
import { stalenessOf } from "../../../engine/staleness.ts";
import { currentEntry } from "../../../engine/versions.ts";
import { processesOf, sourcesOf } from "../../../operators/common/analysis/tree.ts";
import type { SinkConnector } from "../../../ports/sink.ts";
import { deliverAll, sinkLease } from "../../../scheduler/follow-sink.ts";
import { refreshAll } from "../../../scheduler/run-once.ts";
import { type CodedErasure, retrying } from "./job-erasure.ts";

// An erasure does a job's or a sink's work itself. Where a run has the lease it waits for that run, but not for ever.

/** Brings a job's results and its `process` state up to date with the stream as it is now. */
export async function catchUpJob(erasure: CodedErasure): Promise<void> {
  const { erasing, code: job } = erasure;
  const { catalog, clock } = erasing.context;
  const target = coverageOf(await retrying(erasure, () => catalog.snapshot()), sourcesOf(job.plan));
  const checkFailing = patience(clock, limits.erasureFailingMsMax);
  const isDoneByOwner = async (): Promise<boolean> => {
    const { snapshot } = await retrying(erasure, () =>
      catalog.commit((draft) => {
        // A view may have been deleted.
        if (draft.get("job", job.name)) requestCatchUp(draft, job, target.stamp);
      }),
    );
    if (!snapshot.get("job", job.name)) return true;
    const entry = currentEntry(snapshot, job);
    checkFailing(snapshot.all("failure", job.name).find(({ doing }) => doing.startsWith("refreshing"))?.message);
    const mustReplay =
      processesOf(job.plan).length > 0 &&
      "since" in planReplay(snapshot, job, entry, target) &&
      (entry.state?.coverage.stamp ?? 0) < target.stamp;
    const isCurrent = stalenessOf(snapshot, job.plan, entry, target).every(
      ({ slice, stale, frozen }) =>
        (slice.coverage?.stamp ?? 0) >= target.stamp || subtract(stale, frozen).length === 0,
    );
    return isCurrent && !mustReplay;
  };
  await erasing.leases.own(jobLease(job), erasing.signal, (owned) => refreshAll(erasing, job, owned), isDoneByOwner);
  erasing.signal.throwIfAborted();
}

/** Gives a sink the changes that its job has published by now. */
export async function catchUpSink(erasure: CodedErasure, sink: SinkConnector<never>): Promise<void> {
  const { erasing, code: job } = erasure;
  const { context, leases, signal } = erasing;
  const look = (): Promise<Snapshot> => retrying(erasure, () => context.catalog.snapshot());
  const first = await look();
  const target = jobIn(first, job).revision;
  const isWaiting = (snapshot: Snapshot): boolean => {
    const taken = snapshot.get("sink", sink.name, job.name)?.cursor.revision ?? Infinity;
    return changesAfter(snapshot, job.name, taken).some(({ revision }) => revision <= target);
  };
  if (!isWaiting(first)) return;

  const checkFailing = patience(context.clock, limits.erasureFailingMsMax);
  const checkStalled = patience(context.clock, limits.erasureWaitMsMax);
  let delivery: number | undefined;
  const isDoneByOwner = async (): Promise<boolean> => {
    const snapshot = await look();
    if (!isWaiting(snapshot)) return true;
    const entry = snapshot.get("sink", sink.name, job.name);
    checkFailing(entry?.failure?.message);
    checkStalled(entry?.cursor.delivery === delivery ? "It has not finished a delivery." : undefined);
    delivery = entry?.cursor.delivery;
    return false;
  };
  await leases.own(sinkLease(job, sink), signal, (owned) => deliverAll(context, job, sink, owned), isDoneByOwner);
  signal.throwIfAborted();
}

/** Gives a function that throws once it has been told of a problem, at every call, for some time. */
function patience(clock: Clock, waitMsMax: number): (problem: string | undefined) => void {
  let since: number | undefined;
  return (problem) => {
    since = problem === undefined ? undefined : (since ?? clock.now());
    if (problem !== undefined && clock.now() - (since ?? 0) >= waitMsMax)
      throw new ContinuumError("unavailable", { problem, remedy: "The run that has it goes on trying." });
  };
}
