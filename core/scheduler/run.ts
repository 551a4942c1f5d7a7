import { taskGroup } from "../base/concurrency.ts";
import { limits } from "../base/limits.ts";
import type { Progress } from "../base/progress.ts";
import { withRetries } from "../base/supervise.ts";
import { unlessAborted } from "../base/unless-aborted.ts";
import type { JobSpec } from "../builder/job.ts";
import { presumeGivenInFormat1 } from "../engine/sinks/effects/presume-given.ts";
import type { IcebergSettings } from "../iceberg/tables.ts";
import type { OperatorState } from "../operators/common/evaluation/operator-state.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { checkStore } from "../storage/archive/check-store.ts";
import { checkColumnChange } from "../storage/archive/column-change.ts";
import { answerScrubs, type ScrubbedContext } from "./answer-scrubs.ts";
import type { JobLoopContext } from "./follow-job.ts";
import type { SinkLoopContext } from "./follow-sink.ts";
import type { StreamLoopContext } from "./follow-stream.ts";
import { LeaseHolder } from "./lease-holder.ts";
import { pollCatalog } from "./polling.ts";
import { keepPublishing } from "./publish-iceberg.ts";
import { register } from "./register.ts";
import { runLive } from "./run-live.ts";
import { runOnce } from "./run-once.ts";

/** A run reads streams, refreshes jobs and feeds sinks. */
export interface RunContext extends StreamLoopContext, JobLoopContext, SinkLoopContext, ScrubbedContext {
  /** Does nothing unless the project was opened while its catalog was down. */
  connectCatalog(): Promise<unknown>;
}

export interface Project {
  readonly streams: readonly StreamSpec[];
  readonly jobs: readonly JobSpec[];
  /** Set if the project publishes Iceberg tables. */
  readonly iceberg?: IcebergSettings | undefined;
  operatorStateOf(job: JobSpec): OperatorState;
}

export interface RunRequest {
  readonly once: boolean;
  /** For a run that ends: takes what is new through the ticks, as a live run would, if it is little enough. */
  readonly ticksFirst?: boolean | undefined;
  readonly rollback: boolean;
  /** If a job has had this code before, the run only joins the fleet, and its worker goes back when the time comes. */
  readonly autoRollback?: boolean | undefined;
  /**
   * Makes this process one worker of a fleet, which does what it is assigned. Without it, a live run does all of the
   * project's work itself.
   */
  readonly asWorker?: ((leases: LeaseHolder, signal: AbortSignal) => Promise<void>) | undefined;
  /** Finishes the erasures that were cut short. For a live run, it goes on doing so until it is stopped. */
  readonly finishErasures?: ((signal: AbortSignal) => Promise<void>) | undefined;
  /** Leaves the versions of jobs that have run as they are, as a process that only joins a fleet does. */
  readonly onlyJoins?: boolean;
  /** Is called once the jobs are registered, before any work. */
  readonly onRegistered?: (() => void) | undefined;
  readonly signal: AbortSignal;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
}

/** Makes a config's jobs current, and then works on them in one of three ways: once, live, or as a fleet's worker. */
export async function run(context: RunContext, project: Project, request: RunRequest): Promise<void> {
  const start = async (): Promise<void> => {
    // A catalog that doesn't answer must not hold up a stop.
    request.signal.throwIfAborted();
    await unlessAborted(context.connectCatalog(), request.signal);
    for (const stream of project.streams) await checkColumnChange(context, stream, request.signal);
    for (const job of project.jobs) await presumeGivenInFormat1(context, job, request.signal);
    await register(context, project, request);
  };
  try {
    await withRetries(context, "starting", request.signal, start, request.once ? limits.attemptsMax : Infinity);
  } catch (error) {
    // To be stopped is no failure of a live run, even if it was still waiting to start.
    if (request.signal.aborted && !request.once) return;
    throw error;
  }
  request.onRegistered?.();
  if (!request.once) await context.host.backgroundThreads?.lowerPriority();
  // An erasure may be waiting for a job or a sink that this run has yet to catch up, so its failure holds nothing back.
  const [erased] = await Promise.allSettled([request.once && request.finishErasures?.(request.signal)]);
  const leases = new LeaseHolder(context);
  const ended = new AbortController();
  const work = (signal: AbortSignal): Promise<void> => {
    if (request.once)
      return runOnce({ context, leases, project, signal, onProgress: request.onProgress }, request.ticksFirst);
    const { liveRuns } = context.activity;
    liveRuns.add(request);
    return taskGroup(signal, [
      (stop) => request.asWorker?.(leases, stop) ?? runLive(context, project, leases, stop),
      (stop) => keepPublishing({ context, project, leases, signal: stop }),
    ]).finally(() => liveRuns.delete(request));
  };
  await taskGroup(request.signal, [
    (signal) => checkStore(context.store, signal),
    (signal) => context.cleaner.interruptible(signal, work).finally(() => ended.abort()),
    (signal) =>
      request.once ? Promise.resolve() : answerScrubs(context, leases, AbortSignal.any([signal, ended.signal])),
    (signal) => (request.once ? Promise.resolve() : pollCatalog(context, AbortSignal.any([signal, ended.signal]))),
    (signal) => leases.renewUntil(AbortSignal.any([signal, ended.signal])),
    async (signal) => (request.once ? undefined : request.finishErasures?.(AbortSignal.any([signal, ended.signal]))),
  ]);
  if (erased.status === "rejected") await request.finishErasures?.(request.signal);
  // A live run is meant to be stopped. One that was to catch up has not done what it was asked.
  if (request.once) request.signal.throwIfAborted();
}
