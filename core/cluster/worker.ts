import { taskGroup } from "../base/concurrency.ts";
import { messageOf, SupersededError } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import { supervise } from "../base/supervise.ts";
import type { JobSpec } from "../builder/job.ts";
import { isLive } from "../catalog/leases.ts";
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

/** A worker may be assigned any part of a run, or a re-run. */
export interface WorkerContext extends RunContext, RerunContext {}

/**
 * One process of a fleet. The executor decides who is offered what, and notices who has gone; leases keep a worker
 * that only seemed to have gone from doing harm. A worker's one say is to decline more than its share of duties.
 */
export class Worker {
  readonly #context: WorkerContext;
  readonly #fleet: Fleet;
  readonly #project: Project;
  readonly #leases: LeaseHolder;
  readonly #held = new Map<
    string,
    { readonly assignment: Assignment; readonly stop: AbortController; readonly since: number }
  >();
  /** When each duty was last assigned by this worker. */
  readonly #assigned = new Map<string, number>();
  #shedAt = -Infinity;

  constructor(context: WorkerContext, fleet: Fleet, project: Project, leases: LeaseHolder) {
    [this.#context, this.#fleet, this.#project] = [context, fleet, project];
    this.#leases = leases;
  }

  /** Works until stopped. */
  run(signal: AbortSignal): Promise<void> {
    const context = this.#context;
    const handlers: Handlers = {
      duty: (assignment, passes, stop) => this.#hold(assignment as Assignment, passes, stop),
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
    const { catalog, clock, host } = this.#context;
    const snapshot = await catalog.snapshot();
    const assignments = assignmentsOf(snapshot, this.#project, this.#fleet.generation);
    const now = clock.now();
    for (const [name, held] of this.#held) if (!assignments.has(name)) held.stop.abort();
    for (const name of this.#assigned.keys()) if (!assignments.has(name)) this.#assigned.delete(name);
    for (const [name, assignment] of assignments) {
      const lease = snapshot.get("lease", name);
      const assignedAt = this.#assigned.get(name);
      // Once at the start, so that it waits behind another generation's; then only if the executor may have lost it.
      const isDue =
        assignedAt === undefined ||
        (!(lease && isLive(lease, host, now)) && Math.abs(now - assignedAt) > limits.leaseMs);
      if (!isDue || stop.aborted) continue;
      await this.#fleet.assign(name, assignment);
      this.#assigned.set(name, now);
    }
    // A duty that moves begins with cold caches, so the newest goes, and seldom.
    const [newest] = [...this.#held.values()]
      .filter(({ assignment }) => assignment.kind !== "rerun")
      .sort((a, b) => b.since - a.since);
    if (newest && now - this.#shedAt >= limits.shedEveryMs && this.#held.size > (await this.#share(assignments.size))) {
      this.#shedAt = now;
      newest.stop.abort();
    }
    await clock.sleep(limits.idlePollMs, stop);
  }

  async #share(assignments: number): Promise<number> {
    return Math.ceil(assignments / Math.max(await this.#fleet.workers(), 1));
  }

  async #hold(assignment: Assignment, passes: number, signal: AbortSignal): Promise<AssignmentOutcome> {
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
      // The executor has given up on our earlier turn at it, as it does after a pause.
      this.#held.get(name)?.stop.abort();
      if (this.#held.size >= share && passes < limits.assignmentPassesMax) return "passed";
      this.#held.set(name, { assignment, stop, since: clock.now() });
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
      if (name !== undefined && this.#held.get(name)?.stop === stop) this.#held.delete(name);
    }
    return "again";
  }

  #work(assignment: Assignment, ownership: Ownership): Promise<void> {
    const [context, { streams, jobs }] = [this.#context, this.#project];
    if (assignment.kind === "stream")
      return followStream(context, named(streams, assignment.stream), jobs, ownership, {
        index: assignment.reader,
        count: limits.readersMax,
      });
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

  /** What a duty held in memory goes with it. */
  async #withOperatorState(name: string, work: (operatorState: OperatorState) => Promise<void>): Promise<void> {
    const operatorState = new OperatorState(this.#context, name);
    try {
      await work(operatorState);
    } finally {
      operatorState.close();
      await this.#context.tasks.run(undefined, (task) => operatorState.drop(task.sql));
    }
  }
}

function shardName({ name, shards }: JobSpec, shard: number): string {
  return `${name} ${shard} of ${shards}`;
}
