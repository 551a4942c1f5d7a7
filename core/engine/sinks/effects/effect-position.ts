import { conflict } from "../../../base/errors.ts";
import { type Ranges, until } from "../../../base/time/ranges.ts";
import type { SinkCursor } from "../../../catalog/entries.ts";
import { cutTable } from "../../../catalog/job/layers.ts";
import {
  advanceEffect,
  finishHandoverIfDrained,
  memoryOf,
  retireDelivered,
  sinkIn,
} from "../../../catalog/job/sinks.ts";
import type { Guard } from "../../../catalog/leases.ts";
import type { Draft, Snapshot } from "../../../catalog/snapshot.ts";
import type { WriteTask } from "../../../storage/tasks/task.ts";
import type { DeliveryContext } from "../feeder.ts";
import { EffectMemory } from "./effect-memory.ts";

/** How far an effect has got, and what it remembers. It runs ahead of the catalog, which is given both together. */
export class EffectPosition {
  cursor: SinkCursor;
  /** Times at which its table may have rows that are due. */
  due: Ranges | undefined;
  /** The job's rows before this have expired, and the effect has had their last changes. */
  keptFrom: number | undefined;
  readonly memory: EffectMemory;
  readonly #context: DeliveryContext;
  readonly #job: string;
  readonly #effect: string;
  readonly #guard: Guard;
  readonly #generation: number;

  /** The snapshot must have been taken under the effect's lease. */
  constructor(context: DeliveryContext, snapshot: Snapshot, job: string, effect: string, guard: Guard) {
    const { generation, due } = memoryOf(snapshot, job, effect);
    this.cursor = sinkIn(snapshot, job, effect).cursor;
    this.due = due;
    this.memory = new EffectMemory(context, snapshot, job, effect);
    this.#context = context;
    this.#job = job;
    this.#effect = effect;
    this.#guard = guard;
    this.#generation = generation;
  }

  /** False once something else has changed the effect's memory, as an erasure does. */
  follows(snapshot: Snapshot): boolean {
    return snapshot.get("sink", this.#effect, this.#job)?.memory?.generation === this.#generation;
  }

  write(draft: Draft): void {
    this.#guard(draft);
    if (!this.follows(draft)) return;
    this.memory.write(draft, () => this.#context.host.newId());
    if (this.keptFrom !== undefined) cutTable(draft, this.#job, this.memory.table.name, until(this.keptFrom));
    advanceEffect(draft, this.#job, this.#effect, this.cursor, this.due);
    retireDelivered(draft, this.#job);
    finishHandoverIfDrained(draft, this.#job, this.#effect);
  }

  /** Commits the position, and then `change` if the job still has the effect. With `startTask`, a long run of calls is stored as a file. */
  async save(startTask?: () => Promise<WriteTask>, change?: (draft: Draft) => void): Promise<Snapshot> {
    const patch = startTask && (await this.memory.storeIfLarge(startTask));
    const { snapshot } = await this.#context.catalog.commit((draft) => {
      this.#guard(draft);
      if (!this.follows(draft))
        throw conflict(`What effect "${this.#effect}" of job "${this.#job}" remembers has changed.`);
      if (patch) this.memory.list(draft, patch);
      this.write(draft);
      if (this.follows(draft)) change?.(draft);
    });
    if (this.follows(snapshot)) this.memory.noteSaved(snapshot);
    return snapshot;
  }
}
