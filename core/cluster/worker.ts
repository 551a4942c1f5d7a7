import { taskGroup } from "../base/concurrency.ts";
import { isKind, messageOf, SupersededError } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import { supervise } from "../base/supervise.ts";
import { liveLease } from "../catalog/leases.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import type { AssignmentOutcome, Handlers } from "../ports/executor.ts";
import type { LeaseHolder } from "../scheduler/lease-holder.ts";
import type { Project } from "../scheduler/run.ts";
import { sweep } from "../storage/archive/sweep.ts";
import { assignmentsOf } from "./assignments.ts";
import { doTask } from "./bulk-tasks.ts";
import type { Assignment, BulkTask, Fleet } from "./fleet.ts";
import type { WorkerContext } from "./work-on-assignment.ts";
import { workOn } from "./work-on-assignment.ts";

interface ActiveAssignment {
  readonly assignment: Assignment;
  readonly stop: AbortController;
  readonly since: number;
}

/**
 * One process of a fleet. The executor offers it work, and notices when a worker has gone. Leases keep one that only
 * seemed to have gone from doing harm. A worker decides only two things: it declines more than its share of the
 * assignments, and it covers those that nobody has while the executor is down.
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
  /** The assignments that it covers without having been offered them, each with the promise of its end. */
  readonly #covering = new Map<ActiveAssignment, Promise<void>>();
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
    ]).finally(() => this.#stopCovering());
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
      await this.#fleet.assign(name, assignment).catch((error: unknown) => {
        // A worker that has never reached the executor may have the wrong address, and must not hide that.
        if (isKind(error, "unavailable") && this.#assigned.size > 0) this.#coverUnheld(assignments, stop);
        throw error;
      });
      this.#assigned.set(name, now);
    }
    if (this.#covering.size > 0 && (await this.#fleet.workers()) > 0) await this.#stopCovering();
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
    return !this.#isHeld(snapshot, name) && Math.abs(now - assignedAt) > limits.leaseMs;
  }

  #isHeld(snapshot: Snapshot, name: string): boolean {
    const { host, clock } = this.#context;
    return liveLease(snapshot, name, host, clock.now()) !== undefined;
  }

  /** Every worker may try this at once, and the lease decides. A re-run waits, since its tasks need the executor. */
  #coverUnheld(assignments: ReadonlyMap<string, Assignment>, signal: AbortSignal): void {
    const { catalog, clock, logger } = this.#context;
    for (const [name, assignment] of assignments) {
      if (assignment.kind === "rerun" || this.#active.has(name) || this.#isHeld(catalog.latest, name)) continue;
      const active = { assignment, stop: new AbortController(), since: clock.now() };
      const stop = AbortSignal.any([signal, active.stop.signal]);
      const cover = async (): Promise<void> => {
        try {
          await this.#leases.tryOwning(name, stop, (ownership) => {
            logger.info({ lease: name }, `Took up ${name} until work can be handed out again.`);
            return workOn(this.#context, this.#fleet, this.#project, assignment, ownership);
          });
        } catch (error) {
          if (!stop.aborted) this.#logGivingUp(name, error);
        } finally {
          if (this.#active.get(name) === active) this.#active.delete(name);
          this.#covering.delete(active);
        }
      };
      this.#active.set(name, active);
      this.#covering.set(active, cover());
    }
  }

  /** The executor doesn't know who has these, so they go back to it to be shared out. */
  async #stopCovering(): Promise<void> {
    for (const { stop } of this.#covering.keys()) stop.abort();
    await Promise.all(this.#covering.values());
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
        return workOn(this.#context, this.#fleet, this.#project, assignment, ownership);
      });
    } catch (error) {
      if (!signal.aborted && !stop.signal.aborted) {
        this.#logGivingUp(name, error);
        await clock.sleep(limits.idlePollMs, signal);
      }
    } finally {
      if (name !== undefined && this.#active.get(name)?.stop === stop) this.#active.delete(name);
    }
    return "again";
  }

  #logGivingUp(name: string | undefined, error: unknown): void {
    const level = error instanceof SupersededError ? "info" : "warn";
    this.#context.logger[level]({ lease: name }, `Gave up ${name ?? "a duty"}. ${messageOf(error)}`);
  }
}
