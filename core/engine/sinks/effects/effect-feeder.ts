import { conflict, isKind, messageOf, SupersededError } from "../../../base/errors.ts";
import { limits } from "../../../base/limits.ts";
import { formatDuration } from "../../../base/time/duration.ts";
import { type Ranges, until } from "../../../base/time/ranges.ts";
import type { JobSpec } from "../../../builder/job.ts";
import type { Handover, SinkCursor } from "../../../catalog/entries.ts";
import { jobIn } from "../../../catalog/job/read.ts";
import {
  advanceEffect,
  limitHandover,
  noteSinkFailing,
  noteSinkWorking,
  sinkIn,
  startMemory,
} from "../../../catalog/job/sinks.ts";
import type { Guard } from "../../../catalog/leases.ts";
import { noteSchema } from "../../../catalog/schemas.ts";
import type { Draft, Snapshot } from "../../../catalog/snapshot.ts";
import type { EffectRules } from "../../../ports/effect.ts";
import type { Sink, SinkConnector } from "../../../ports/sink.ts";
import { layersOf } from "../../../storage/results/read-results.ts";
import type { StorageTask } from "../../../storage/tasks/task.ts";
import { rowsTable } from "../../compute/tables.ts";
import { currentEntry } from "../../versions.ts";
import { explainSinkFailure, sinkContextOf } from "../connection.ts";
import type { DeliveryContext, Feeder, LiveDelivery } from "../feeder.ts";
import { type DeliveryPlan, planDelivery } from "../plan-delivery.ts";
import { lagBehind } from "../takeover/lags.ts";
import { callsOf } from "./calls.ts";
import { EffectPosition } from "./effect-position.ts";
import { recentTimes } from "./recent-times.ts";
import { dueRows, queuedChanges, type RowChanges } from "./row-changes.ts";
import { stageFill } from "./stage-fill.ts";

export type EffectConnector = SinkConnector<never> & { readonly effect: EffectRules };

/** The run that has the effect's lease. */
interface Owner {
  readonly guard: Guard;
  readonly live: LiveDelivery | undefined;
}

/** One delivery in progress. */
interface Turn {
  readonly position: EffectPosition;
  readonly snapshot: Snapshot;
  readonly signal: AbortSignal;
  startTask(): Promise<StorageTask>;
}

/** Calls one effect for its job's changes. Only the catalog knows how far an effect has come, and what it was given. */
export class EffectFeeder implements Feeder {
  readonly #context: DeliveryContext;
  readonly #job: JobSpec;
  readonly #connector: EffectConnector;
  readonly #owner: Owner;
  #sink: Sink | undefined;
  #position: EffectPosition | undefined;

  constructor(context: DeliveryContext, job: JobSpec, connector: EffectConnector, owner: Owner) {
    this.#context = context;
    this.#job = job;
    this.#connector = connector;
    this.#owner = owner;
  }

  async deliver(seen: Snapshot, signal: AbortSignal): Promise<boolean> {
    const { catalog, tasks } = this.#context;
    currentEntry(seen, this.#job);
    try {
      const position = await this.#resume();
      return await tasks.runIfNeeded(signal, (startTask) =>
        this.#deliverNext({ position, snapshot: catalog.latest, signal, startTask }),
      );
    } catch (cause) {
      const isStopped = signal.aborted || cause instanceof SupersededError;
      await this.#disconnect();
      // The calls that were made before this one are not made again, even by another process.
      const noteFailure = (draft: Draft): void => {
        this.writePosition(draft);
        if (!isStopped) noteSinkFailing(draft, this.#job.name, this.#connector.name, messageOf(cause));
      };
      await catalog.commit(noteFailure).catch(() => {});
      throw isStopped || isKind(cause, "conflict") ? cause : explainSinkFailure(this.#job, this.#connector, cause);
    }
  }

  writePosition(draft: Draft): void {
    this.#owner.guard(draft);
    this.#position?.write(draft);
  }

  async recordPosition(): Promise<void> {
    if (this.#position) await this.#context.catalog.commit((draft) => this.writePosition(draft));
  }

  async close(): Promise<void> {
    this.#dropPosition();
    await this.#disconnect();
  }

  async #disconnect(): Promise<void> {
    const sink = this.#sink;
    this.#sink = undefined;
    await sink?.close().catch(() => {});
  }

  #dropPosition(): void {
    this.#position?.memory.close();
    this.#position = undefined;
  }

  async #resume(): Promise<EffectPosition> {
    const { catalog } = this.#context;
    if (this.#position?.follows(catalog.latest)) {
      this.#position.memory.noteSaved(catalog.latest);
      return this.#position;
    }
    await this.close();
    const { snapshot } = await catalog.commit((draft) => {
      this.#owner.guard(draft);
      startMemory(draft, this.#job.name, this.#connector.name);
      noteSchema(draft, this.#job.plan.columns);
    });
    this.#position = new EffectPosition(
      this.#context,
      snapshot,
      this.#job.name,
      this.#connector.name,
      this.#owner.guard,
    );
    return this.#position;
  }

  async #deliverNext(turn: Turn): Promise<boolean> {
    const { position, snapshot, startTask } = turn;
    currentEntry(snapshot, this.#job);
    const { awaits, handover } = sinkIn(snapshot, this.#job.name, this.#connector.name);
    if (awaits !== undefined) return false;
    if (handover && typeof handover.until !== "number" && !lagBehind(snapshot, this.#job, handover.until.stamp)) {
      await position.save(startTask, (draft) => limitHandover(draft, this.#job.name, this.#connector.name));
      return true;
    }
    if (position.due) {
      const task = await startTask();
      await this.#call(turn, dueRows(task, task.pin(snapshot), position.memory.table, position.due));
      position.due = undefined;
      await this.#record(turn);
      return true;
    }

    const whole = planDelivery(snapshot, this.#job, this.#connector, position.cursor);
    const plan = whole && handover ? upTo(whole, position.cursor, handover) : whole;
    if (plan) {
      const { cursor } = position;
      if (plan.entries.length > 0) await this.#call(turn, queuedChanges(startTask, snapshot, this.#job, cursor, plan));
      position.cursor = { ...plan.next, given: cursor.given };
      await this.#fill(turn, plan);
    }
    if (!plan?.isPartial && !position.due) position.keptFrom = jobIn(snapshot, this.#job).keptFrom;
    await this.#record(turn);
    return (plan?.isPartial ?? false) || position.due !== undefined;
  }

  async #call({ position, snapshot, signal, startTask }: Turn, changes: RowChanges): Promise<void> {
    const { catalog, clock } = this.#context;
    this.#sink ??= (await this.#connector.connect(
      sinkContextOf(this.#context, snapshot, this.#job, this.#connector),
    )) as Sink;
    const sink = this.#sink;
    let skipped = 0;
    const calling = {
      catalog,
      clock,
      columns: this.#job.plan.columns,
      rules: this.#connector.effect,
      position,
      startTask,
      recent: () => this.#recentTimes(snapshot),
      onSkipped: () => void skipped++,
    };
    const cursor = JSON.stringify(position.cursor);
    const delivery = { cursor, previous: undefined, reset: false, refuse() {}, statuses: [], signal };
    const deliver = (): Promise<void> => sink.deliver({ ...delivery, changes: callsOf(calling, changes) });
    await (this.#owner.live ? this.#owner.live.prioritise(deliver) : deliver());
    this.#logSkipped(skipped);
  }

  /** Takes the times of a plan's fill as given, and makes their rows due. */
  async #fill({ position, snapshot, startTask }: Turn, plan: DeliveryPlan): Promise<void> {
    if (layersOf(snapshot, rowsTable(this.#job), plan.fill).length === 0) {
      position.cursor = plan.next;
      return;
    }
    const { memory } = position;
    const task = await startTask();
    const writes = memory.nextWrite();
    const into = { table: memory.table, order: writes, recent: this.#recentTimes(snapshot) };
    const { layer, skipped } = await stageFill(task, task.pin(snapshot), this.#job, plan, into);
    if (layer) {
      await position.save(startTask);
      const listDue = (draft: Draft): void => {
        if (sinkIn(draft, this.#job.name, this.#connector.name).handover)
          throw conflict(`Effect "${this.#connector.name}" of job "${this.#job.name}" has been taken over.`);
        memory.list(draft, { layer, writes });
        advanceEffect(draft, this.#job.name, this.#connector.name, plan.next, layer.ranges);
      };
      // Until the commit is known to have been made, no tick may write the position from before it.
      this.#position = undefined;
      await position.save(undefined, listDue).catch((error: unknown) => {
        memory.close();
        throw error;
      });
      this.#position = position;
      position.due = layer.ranges;
    }
    position.cursor = plan.next;
    this.#logSkipped(skipped);
  }

  /** Has the catalog catch up with the position: in a later tick if that will do, and otherwise now. */
  async #record({ position, startTask }: Turn): Promise<void> {
    const snapshot = this.#context.catalog.latest;
    // It has been handed over or erased from meanwhile, and the next turn starts from the catalog.
    if (!position.follows(snapshot)) return;
    const { cursor, memory: stored, failure, handover } = sinkIn(snapshot, this.#job.name, this.#connector.name);
    const { memory, keptFrom } = position;
    const hasExpired = keptFrom !== undefined && layersOf(snapshot, memory.table, until(keptFrom)).length > 0;
    const hasMoved = JSON.stringify([cursor, stored?.due]) !== JSON.stringify([position.cursor, position.due]);
    if (!failure && !handover && !hasMoved && !hasExpired && memory.unsavedBytes === 0) return;
    if (this.#owner.live && !failure && memory.unsavedBytes <= limits.inlineBytesMax) this.#owner.live.recordLater();
    else await position.save(startTask, (draft) => noteSinkWorking(draft, this.#job.name, this.#connector.name));
  }

  #recentTimes(snapshot: Snapshot): Ranges {
    return recentTimes(snapshot, this.#job, this.#connector.effect, this.#context.clock.now());
  }

  #logSkipped(rows: number): void {
    if (rows === 0) return;
    const { name: sink, effect } = this.#connector;
    const age = formatDuration(effect.skipOlderThanMs ?? 0);
    this.#context.logger.info(
      { job: this.#job.name, sink, rows },
      `Effect "${sink}" of job "${this.#job.name}" skipped ${rows} ${rows === 1 ? "row" : "rows"} older than ${age}.`,
    );
  }
}

/** The share of a delivery that is left to an effect's old job. Rows that settle from now on are the new job's. */
function upTo(plan: DeliveryPlan, cursor: SinkCursor, { until }: Handover): DeliveryPlan {
  const last = typeof until === "number" ? until : Infinity;
  const revision = Math.min(plan.next.revision, last);
  return { ...plan, fill: [], next: { ...cursor, revision }, isPartial: revision > cursor.revision && revision < last };
}
