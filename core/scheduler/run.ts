import { settleAll, taskGroup } from "../base/concurrency.ts";
import { isKind } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import type { Progress } from "../base/progress.ts";
import { supervise, withRetries } from "../base/supervise.ts";
import { keptTooBriefly } from "../builder/check-keep.ts";
import type { JobSpec } from "../builder/job.ts";
import { jobIn } from "../catalog/jobs/read.ts";
import { jobLease, streamLease } from "../catalog/leases.ts";
import { registerSinks } from "../engine/sinks/outbox.ts";
import { makeCurrent } from "../engine/versions.ts";
import { streamsOf } from "../operators/common/analysis/tree.ts";
import type { OperatorState } from "../operators/common/evaluation/operator-state.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { checkStore } from "../storage/archive/check-store.ts";
import { checkColumnChange } from "../storage/archive/column-change.ts";
import { sweep } from "../storage/archive/sweep.ts";
import { type CatchUp, catchUpJob, catchUpStream, maintainStreamIfFree } from "./catch-up.ts";
import type { JobLoopContext } from "./follow-job.ts";
import { followJob } from "./follow-job.ts";
import type { SinkLoopContext } from "./follow-sink.ts";
import { catchUpSink, followSink, sinkLease } from "./follow-sink.ts";
import type { StreamLoopContext } from "./follow-stream.ts";
import { followStream } from "./follow-stream.ts";
import { LeaseHolder, type Ownership } from "./lease-holder.ts";
import { whileCurrent } from "./while-current.ts";

/** A run reads streams, refreshes jobs and feeds sinks. */
export interface RunContext extends StreamLoopContext, JobLoopContext, SinkLoopContext {}

export interface Project {
  readonly streams: readonly StreamSpec[];
  readonly jobs: readonly JobSpec[];
  operatorStateOf(job: JobSpec): OperatorState;
}

export interface RunRequest {
  readonly once: boolean;
  readonly rollback: boolean;
  /**
   * Makes this process one worker of a fleet, which does what it is assigned. Without it, a live run does all of the
   * project's work itself.
   */
  readonly asWorker?: ((leases: LeaseHolder, signal: AbortSignal) => Promise<void>) | undefined;
  /** Leaves the versions of jobs that have run as they are, as a process that only joins a fleet does. */
  readonly onlyJoins?: boolean;
  readonly signal: AbortSignal;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
}

export async function run(context: RunContext, project: Project, request: RunRequest): Promise<void> {
  const start = async (): Promise<void> => {
    for (const stream of project.streams) await checkColumnChange(context, stream, request.signal);
    await register(context, project, request);
  };
  await withRetries(context, "starting", request.signal, start, request.once ? limits.attemptsMax : Infinity);
  const leases = new LeaseHolder(context);
  const ended = new AbortController();
  const work = (signal: AbortSignal): Promise<void> =>
    request.once
      ? runOnce({ context, leases, jobs: project.jobs, signal, onProgress: request.onProgress }, project)
      : (request.asWorker?.(leases, signal) ?? follow(context, project, leases, signal));
  await taskGroup(request.signal, [
    (signal) => checkStore(context.store, signal),
    (signal) => work(signal).finally(() => ended.abort()),
    (signal) => leases.renewUntil(AbortSignal.any([signal, ended.signal])),
  ]);
  // A live run is meant to be stopped. One that was to catch up has not done what it was asked.
  if (request.once) request.signal.throwIfAborted();
}

/** All of a config becomes current, or none of it. */
async function register(
  { catalog, logger }: Pick<RunContext, "catalog" | "logger">,
  { jobs }: Project,
  { rollback, onlyJoins }: RunRequest,
): Promise<void> {
  const { result: changed, snapshot } = await catalog.commit((draft) => {
    const changed = jobs.filter((job) => jobIn(draft, job).version !== job.version);
    for (const job of jobs.filter(({ name }) => !onlyJoins || !draft.get("job", name))) {
      // Sinks first, while it can still be told which results are history.
      registerSinks(draft, job);
      makeCurrent(draft, job, rollback);
    }
    return changed;
  });
  for (const job of jobs) for (const warning of keptTooBriefly(job)) logger.warn({ job: job.name }, warning);
  for (const { name, version } of changed) {
    if (!onlyJoins && snapshot.get("job", name)?.lacking?.length)
      logger.warn(
        { job: name, version },
        `The state of job "${name}" lacks records that have expired, since a version changed the steps before its process step. Its settled rows stay, and its new ones are a gap.`,
      );
    if (!onlyJoins) logger.info({ job: name, version }, `Job "${name}" is now at version ${version}.`);
    else
      logger.warn(
        { job: name, version },
        `Job "${name}" is at another version, so this worker takes none of its work until "continuum run" makes ${version} current.`,
      );
  }
}

async function runOnce(catchUp: CatchUp, project: Project): Promise<void> {
  const { context, signal } = catchUp;
  for (const stream of project.streams) await catchUpStream(catchUp, stream);
  // One job or sink that fails holds up no other.
  const failures: unknown[] = [];
  for (const job of project.jobs)
    await catchUpHealing(catchUp, project, job).catch((error: unknown) => failures.push(error));
  const deliveries = project.jobs.flatMap((job) => job.sinks.map((sink) => catchUpSink(catchUp, job, sink)));
  await settleAll(deliveries).catch((error: unknown) => failures.push(error));
  if (failures.length > 0) throw failures[0];
  for (const stream of project.streams) await maintainStreamIfFree(catchUp, stream);
  await withRetries(context, "sweeping", signal, () => sweep(context));
}

/** Tries again for as long as each try finds another damaged object, which upkeep may be able to make again. */
async function catchUpHealing(catchUp: CatchUp, project: Project, job: JobSpec): Promise<void> {
  for (const met = new Set<string>(); ; ) {
    try {
      return await catchUpJob(catchUp, job, project.operatorStateOf(job));
    } catch (error) {
      if (!isKind(error, "damaged") || met.has(error.problem)) throw error;
      met.add(error.problem);
      for (const stream of streamsOf(job.plan)) await maintainStreamIfFree(catchUp, stream);
    }
  }
}

function follow(context: RunContext, project: Project, leases: LeaseHolder, signal: AbortSignal): Promise<void> {
  const { streams, jobs } = project;
  const owning =
    (name: string, work: (ownership: Ownership) => Promise<void>) =>
    (stop: AbortSignal): Promise<void> =>
      supervise(context, `taking ${name}`, stop, () => leases.own(name, stop, work));
  const sweeping = async (stop: AbortSignal): Promise<void> => {
    await context.clock.sleep(limits.maintenanceEveryMs, stop);
    if (!stop.aborted) await sweep(context);
  };
  const workOf = (job: JobSpec) => [
    owning(jobLease(job), (held) => followJob(context, job, project.operatorStateOf(job), held)),
    ...job.sinks.map((sink) => owning(sinkLease(job, sink), (held) => followSink(context, job, sink, held))),
  ];
  return taskGroup(signal, [
    ...streams.map((stream) => owning(streamLease(stream), (held) => followStream(context, stream, jobs, held))),
    ...whileCurrent(context, jobs, workOf),
    (stop) => supervise(context, "sweeping", stop, () => sweeping(stop)),
  ]);
}
