import { settleAll, taskGroup } from "../base/concurrency.ts";
import { isKind } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import type { Progress } from "../base/progress.ts";
import { supervise, withRetries } from "../base/supervise.ts";
import { keptTooBriefly } from "../builder/check-keep.ts";
import type { JobSpec } from "../builder/job.ts";
import { jobIn } from "../catalog/jobs/read.ts";
import { jobLease, streamLease } from "../catalog/leases.ts";
import { Worker } from "../cluster/worker.ts";
import { registerSinks } from "../engine/sinks/outbox.ts";
import { makeCurrent } from "../engine/versions.ts";
import { streamsOf } from "../operators/common/analysis/tree.ts";
import type { OperatorState } from "../operators/common/evaluation/operator-state.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { checkStore } from "../storage/archive/check-store.ts";
import { checkColumnChange } from "../storage/archive/column-change.ts";
import { sweep } from "../storage/archive/sweep.ts";
import type { Runtime } from "../storage/runtime.ts";
import { type CatchUp, catchUpJob, catchUpStream, maintainStreamIfFree } from "./catch-up.ts";
import { followJob } from "./follow-job.ts";
import { catchUpSink, followSink, sinkLease } from "./follow-sink.ts";
import { followStream } from "./follow-stream.ts";
import { LeaseHolder, type Ownership } from "./lease-holder.ts";
import { whileCurrent } from "./while-current.ts";

export interface Project {
  readonly streams: readonly StreamSpec[];
  readonly jobs: readonly JobSpec[];
  operatorStateOf(job: JobSpec): OperatorState;
}

export interface RunRequest {
  readonly once: boolean;
  readonly rollback: boolean;
  /** A worker leaves the versions of jobs that have run as they are. */
  readonly onlyJoins?: boolean;
  readonly signal: AbortSignal;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
}

export async function run(runtime: Runtime, project: Project, request: RunRequest): Promise<void> {
  const start = async (): Promise<void> => {
    for (const stream of project.streams) await checkColumnChange(runtime, stream, request.signal);
    await register(runtime, project, request);
  };
  await withRetries(runtime, "starting", request.signal, start, request.once ? limits.attemptsMax : Infinity);
  const leases = new LeaseHolder(runtime);
  const ended = new AbortController();
  const work = (signal: AbortSignal): Promise<void> =>
    request.once
      ? catchUp({ runtime, leases, jobs: project.jobs, signal, onProgress: request.onProgress }, project)
      : runtime.fleet
        ? new Worker(runtime, runtime.fleet, project, leases).run(signal)
        : follow(runtime, project, leases, signal);
  await taskGroup(request.signal, [
    (signal) => checkStore(runtime.store, signal),
    (signal) => work(signal).finally(() => ended.abort()),
    (signal) => leases.renewUntil(AbortSignal.any([signal, ended.signal])),
  ]);
  // A live run is meant to be stopped. One that was to catch up has not done what it was asked.
  if (request.once) request.signal.throwIfAborted();
}

/** All of a config becomes current, or none of it. */
async function register(
  { catalog, logger }: Runtime,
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

async function catchUp(context: CatchUp, project: Project): Promise<void> {
  const { runtime, signal } = context;
  for (const stream of project.streams) await catchUpStream(context, stream);
  // One job or sink that fails holds up no other.
  const failures: unknown[] = [];
  for (const job of project.jobs)
    await catchUpHealing(context, project, job).catch((error: unknown) => failures.push(error));
  const deliveries = project.jobs.flatMap((job) => job.sinks.map((sink) => catchUpSink(context, job, sink)));
  await settleAll(deliveries).catch((error: unknown) => failures.push(error));
  if (failures.length > 0) throw failures[0];
  for (const stream of project.streams) await maintainStreamIfFree(context, stream);
  await withRetries(runtime, "sweeping", signal, () => sweep(runtime));
}

/** Tries again for as long as each try finds another damaged object, which upkeep may be able to make again. */
async function catchUpHealing(context: CatchUp, project: Project, job: JobSpec): Promise<void> {
  for (const met = new Set<string>(); ; ) {
    try {
      return await catchUpJob(context, job, project.operatorStateOf(job));
    } catch (error) {
      if (!isKind(error, "damaged") || met.has(error.problem)) throw error;
      met.add(error.problem);
      for (const stream of streamsOf(job.plan)) await maintainStreamIfFree(context, stream);
    }
  }
}

function follow(runtime: Runtime, project: Project, leases: LeaseHolder, signal: AbortSignal): Promise<void> {
  const { streams, jobs } = project;
  const owning =
    (name: string, work: (ownership: Ownership) => Promise<void>) =>
    (stop: AbortSignal): Promise<void> =>
      supervise(runtime, `taking ${name}`, stop, () => leases.own(name, stop, work));
  const sweeping = async (stop: AbortSignal): Promise<void> => {
    await runtime.clock.sleep(limits.maintenanceEveryMs, stop);
    if (!stop.aborted) await sweep(runtime);
  };
  const workOf = (job: JobSpec) => [
    owning(jobLease(job), (held) => followJob(runtime, job, project.operatorStateOf(job), held)),
    ...job.sinks.map((sink) => owning(sinkLease(job, sink), (held) => followSink(runtime, job, sink, held))),
  ];
  return taskGroup(signal, [
    ...streams.map((stream) => owning(streamLease(stream), (held) => followStream(runtime, stream, jobs, held))),
    ...whileCurrent(runtime, jobs, workOf),
    (stop) => supervise(runtime, "sweeping", stop, () => sweeping(stop)),
  ]);
}
