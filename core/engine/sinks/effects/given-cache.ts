import type { Clock } from "../../../base/clock.ts";
import { limits } from "../../../base/limits.ts";
import { allTime, contains, type Ranges, subtract, until } from "../../../base/time/ranges.ts";
import { EarliestNeed } from "../../../operators/common/state/earliest-need.ts";
import { Fills } from "../../../operators/common/state/fills.ts";
import { IndexedRows } from "../../../operators/common/state/indexed-rows.ts";
import type { StateSpace } from "../../../operators/common/state/state-space.ts";
import type { SpillFile } from "../../../ports/spill-file.ts";
import type { Relation } from "../../../sql/text.ts";
import type { SqlTask } from "../../../storage/tasks/task.ts";
import { fromStored, type GivenRow, givenColumns } from "./given-row.ts";

export interface GivenCacheContext {
  readonly clock: Clock;
  readonly stateSpace: StateSpace;
}

/** About what a remembered row takes in the heap. */
export function bytesOfGiven({ id, row }: GivenRow): number {
  return 200 + id.length + (row?.length ?? 0);
}

/** An id as a key of the index and of the spill file, which can't hold every character. */
const keyOf = (id: string): string => Buffer.from(id).toString("base64");
const keySql = "to_base64(encode(_id))";

/**
 * Finds what an effect remembers of an id, with no SQL. As with operator state, the latest writes are in memory, earlier
 * ones in a spill file, and the rest in fills that DuckDB wrote. One process writes the table, so its own writes always
 * count before a fill.
 */
export class GivenCache {
  readonly #context: GivenCacheContext;
  readonly #fills = new Fills();
  readonly #need = new EarliestNeed(limits.stateIdleMs);
  readonly #latest = new Map<string, GivenRow>();
  #latestBytes = 0;
  #spill: SpillFile | undefined;

  /** The table has no rows outside `stored`, so nothing needs filling there. */
  constructor(context: GivenCacheContext, stored: Ranges) {
    this.#context = context;
    this.#fills.forget(stored);
  }

  /** Of the times that are about to be read, those that must be filled first. It lets go of what has long been idle. */
  unknown(times: Ranges): Ranges {
    const [first] = times;
    if (first && this.#need.note(first.from, this.#context.clock.now())) this.#fills.forget(until(this.#need.time));
    this.#fills.forgetSmallestIfMany();
    return subtract(times, this.#fills.known);
  }

  /** `read` gives the table's rows at some times, and must have every write so far. */
  async fill(task: SqlTask, wanted: Ranges, read: (times: Ranges) => Promise<Relation>): Promise<void> {
    const times = subtract(wanted, this.#fills.known);
    const rows = `(SELECT *, ${keySql} AS _key FROM ${await read(times)})`;
    this.#fills.add(times, await IndexedRows.write(task, givenColumns, rows));
  }

  get(id: string, time: number): GivenRow | undefined {
    const latest = this.#latest.get(id);
    if (latest) return latest;
    const spilled = this.#spill?.get(keyOf(id));
    if (spilled) return JSON.parse(Buffer.from(spilled).toString());
    const [filled] = this.#fills.all.find(({ times }) => contains(times, time))?.index.find(keyOf(id), Infinity) ?? [];
    return filled && fromStored(filled);
  }

  set(given: GivenRow): void {
    const replaced = this.#latest.get(given.id);
    this.#latestBytes += bytesOfGiven(given) - (replaced ? bytesOfGiven(replaced) : 0);
    this.#latest.set(given.id, given);
    if (this.#latestBytes > limits.givenRowsBytesMax) this.#spillLatest();
  }

  close(): void {
    this.#fills.forget([allTime]);
    this.#spill?.close();
    this.#spill = undefined;
  }

  #spillLatest(): void {
    const entries = [...this.#latest.values()].map((given) => ({
      key: keyOf(given.id),
      newest: given.time,
      value: Buffer.from(JSON.stringify(given)),
    }));
    this.#spill ??= this.#context.stateSpace.openSpillFile();
    this.#spill.put(entries);
    // Only a fill can make those times known again, and it will have these rows.
    this.#spill.deleteBefore(this.#fills.known[0]?.from ?? allTime.from, 2 * entries.length);
    this.#latest.clear();
    this.#latestBytes = 0;
  }
}
