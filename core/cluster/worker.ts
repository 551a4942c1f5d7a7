import { taskGroup } from "../base/concurrency.ts";
import { messageOf, SupersededError } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import { supervise } from "../base/supervise.ts";
import type { JobSpec } from "../builder/job.ts";
import { isLive } from "../catalog/leases.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import type { RerunContext } from "../engine/rerun/rerun.ts";
import { OperatorState } from "../operators/common/evaluation/operator-state.ts";
import type { AssignmentOutcome, Handlers } from "../ports/executor.ts";
import { followJob } from "../scheduler/follow-job.ts";
import { followSink } from "../scheduler/follow-sink.ts";
import { followStream } from "../scheduler/follow-stream.ts";
import type { LeaseHolder, Ownership } from "../scheduler/lease-holder.ts";
import type { Project, RunContext } from "../scheduler/run.ts";
import { sweep } from "../storage/archive/sweep.ts";
import { assignmentsOf } from "./assignments.ts";
import { doTask, named } from "./bulk-tasks.ts";
import type { Assignment, BulkTask, Fleet } from "./fleet.ts";
import { leadRerun } from "./lead-rerun.ts";
import { shardExchange } from "./shards/exchange.ts";
import { followShard } from "./shards/follow-shard.ts";

interface ActiveAssignment {
  readonly assignment: Assignment;
  readonly stop: AbortController;
  readonly since: number;
}

/** A worker may be assigned any part of a run, or a re-run. */
export interface WorkerContext extends RunContext, RerunContext {}

/**
 * One process of a fleet. The executor offers it work, and notices when a worker has gone. Leases keep one that only
 * seemed to have gone from doing harm. All that a worker decides is to decline more than its share of the assignments.
 */
export class Worker {
  readonly #context: WorkerContext;
  readonly #fleet: Fleet;
  readonly #project: Project;
  readonly #leases: LeaseHolder;
  /** What this worker is doing, by the name of its lease. */
  readonly #active = new Map<string, ActiveAssignment>();
  /** When this worker last asked the executor to place each assignment. */
  readonly #assigned = new Map<string, number>();
  #shedAt = -Infinity;

  constructor(context: WorkerContext, fleet: Fleet, project: Project, leases: LeaseHolder) {
    this.#context = context;
    this.#fleet = fleet;
    this.#project = project;
    this.#leases = leases;
  }

  /** Works until stopped. */
  run(signal: AbortSignal): Promise<void> {
    const context = this.#context;
    const handlers: Handlers = {
      duty: (assignment, passes, stop) => this.#accept(assignment as Assignment, passes, stop),
      task: (task, stop) => doTask(context, this.#project, task as BulkTask, stop),
    };
    const serve = async (stop: AbortSignal): Promise<void> => {
      const { executor, queue } = await this.#fleet.connect();
      if (context.activity.failing.has("taking work")) {
        // Serving lasts until the worker stops, so any answer from the executor has to show that the failure is over.
        await executor.workers(queue);
        context.activity.noteSuccess("taking work");
      }
      await executor.serve(queue, handlers, { tasksAtOnce: limits.workerTasksAtOnce, signal: stop });
    };
    const sweeping = async (stop: AbortSignal): Promise<void> => {
      await context.clock.sleep(limits.leaseMs, stop);
      if (!stop.aborted) await sweep(context);
    };
    return taskGroup(signal, [
      (stop) => supervise(context, "taking work", stop, () => serve(stop)),
      (stop) => supervise(context, "assigning duties", stop, () => this.#rebalance(stop)),
      (stop) => supervise(context, "sweeping", stop, () => sweeping(stop)),
    ]);
  }

  async #rebalance(stop: AbortSignal): Promise<void> {
    const { catalog, clock } = this.#context;
    const snapshot = await catalog.snapshot();
    const assignments = assignmentsOf(snapshot, this.#project, this.#fleet.generation);
    const now = clock.now();
    for (const [name, active] of this.#active) if (!assignments.has(name)) active.stop.abort();
    for (const name of this.#assigned.keys()) if (!assignments.has(name)) this.#assigned.delete(name);
    for (const [name, assignment] of assignments) {
      if (!this.#needsAssigning(snapshot, name, now) || stop.aborted) continue;
      await this.#fleet.assign(name, assignment);
      this.#assigned.set(name, now);
    }
    await this.#shedExcess(assignments.size, now);
    await clock.sleep(limits.idlePollMs, stop);
  }

  /**
   * Each assignment is submitted once at the start, so that it is waiting when another generation gives up its lease.
   * After that it is submitted only if nobody has its lease, since the executor may then have lost it.
   */
  #needsAssigning(snapshot: Snapshot, name: string, now: number): boolean {
    const assignedAt = this.#assigned.get(name);
    if (assignedAt === undefined) return true;
    const lease = snapshot.get("lease", name);
    if (lease && isLive(lease, this.#context.host, now)) return false;
    return Math.abs(now - assignedAt) > limits.leaseMs;
  }

  /**
   * Gives up one assignment if we have over our share. It restarts with cold caches, so the newest goes, and seldom.
   */
  async #shedExcess(total: number, now: number): Promise<void> {
    const [newest] = [...this.#active.values()]
      .filter(({ assignment }) => assignment.kind !== "rerun")
      .sort((a, b) => b.since - a.since);
    if (newest && now - this.#shedAt >= limits.shedEveryMs && this.#active.size > (await this.#share(total))) {
      this.#shedAt = now;
      newest.stop.abort();
    }
  }

  async #share(assignments: number): Promise<number> {
    return Math.ceil(assignments / Math.max(await this.#fleet.workers(), 1));
  }

  /** Works on an assignment that the executor offers, unless it is no longer wanted or this worker has its share. */
  async #accept(assignment: Assignment, passes: number, signal: AbortSignal): Promise<AssignmentOutcome> {
    const { catalog, clock, logger } = this.#context;
    const stop = new AbortController();
    let name: string | undefined;
    try {
      const assignments = assignmentsOf(await catalog.snapshot(), this.#project, this.#fleet.generation);
      const isSame = (other: Assignment): boolean =>
        Object.entries(other).every(([field, value]) => Reflect.get(assignment, field) === value);
      name = [...assignments].find(([, other]) => isSame(other))?.[0];
      if (name === undefined) return "done";
      const share = await this.#share(assignments.size);
      // If we are still working on it, the executor has given up on that attempt, as it does after a long pause.
      this.#active.get(name)?.stop.abort();
      if (this.#active.size >= share && passes < limits.assignmentPassesMax) return "passed";
      this.#active.set(name, { assignment, stop, since: clock.now() });
      const lease = name;
      await this.#leases.own(lease, AbortSignal.any([signal, stop.signal]), (ownership) => {
        logger.info({ lease }, `Took up ${lease}.`);
        return this.#work(assignment, ownership);
      });
    } catch (error) {
      if (!signal.aborted && !stop.signal.aborted) {
        logger[error instanceof SupersededError ? "info" : "warn"](
          { lease: name },
          `Gave up ${name ?? "a duty"}. ${messageOf(error)}`,
        );
        await clock.sleep(limits.idlePollMs, signal);
      }
    } finally {
      if (name !== undefined && this.#active.get(name)?.stop === stop) this.#active.delete(name);
    }
    return "again";
  }

  #work(assignment: Assignment, ownership: Ownership): Promise<void> {
    const context = this.#context;
    const { streams, jobs } = this.#project;
    if (assignment.kind === "stream") {
      const reader = { index: assignment.reader, count: limits.readersMax };
      return followStream(context, named(streams, assignment.stream), jobs, ownership, reader);
    }
    const job = named(jobs, assignment.job);
    switch (assignment.kind) {
      case "job":
        return this.#withOperatorState(job.name, (operatorState) =>
          followJob(
            context,
            job,
            operatorState,
            ownership,
            job.shards > 1 ? (token) => shardExchange(context, job, ownership.guard, token) : undefined,
          ),
        );
      case "shard":
        return this.#withOperatorState(shardName(job, assignment.shard), (operatorState) =>
          followShard(context, job, assignment.shard, operatorState, ownership),
        );
      case "sink":
        return followSink(context, job, named(job.sinks, assignment.sink), ownership);
      case "rerun":
        return leadRerun(context, this.#fleet, job, assignment.id, ownership);
    }
  }

  /** Operator state lasts only as long as its assignment, so that a worker frees the memory of work that has moved. */
  async #withOperatorState(name: string, work: (operatorState: OperatorState) => Promise<void>): Promise<void> {
    const operatorState = new OperatorState(this.#context, name);
    try {
      await work(operatorState);
    } finally {
      operatorState.close();
    }
  }
}

function shardName({ name, shards }: JobSpec, shard: number): string {
  return `${name} ${shard} of ${shards}`;
}
