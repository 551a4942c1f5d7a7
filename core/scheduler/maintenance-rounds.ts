import type { Activity } from "../base/activity.ts";
import { Alarm } from "../base/alarm.ts";
import { limits } from "../base/limits.ts";
import type { Guard } from "../catalog/leases.ts";
import type { WatchContext } from "../catalog/watch.ts";
import type { Ticker } from "./tick/ticker.ts";

/** A piece of maintenance that is due, such as archiving or compacting. */
export type Chore = (guard: Guard, signal: AbortSignal) => Promise<unknown>;

/** Does a chore if there is one, and says whether there was. */
export async function doChore(chore: Chore | undefined, guard: Guard, signal: AbortSignal): Promise<boolean> {
  await chore?.(guard, signal);
  return chore !== undefined;
}

/** A stream or a job that waits for its next chore. */
export interface Maintained {
  readonly kind: "stream" | "job";
  readonly name: string;
  /** The name under which its maintenance is supervised. */
  readonly doing: string;
  readonly nextChore: () => Chore | undefined;
}

export async function doChores({ nextChore }: Maintained, guard: Guard, signal: AbortSignal): Promise<void> {
  while (!signal.aborted && (await doChore(nextChore(), guard, signal)));
}

interface Waiter {
  readonly maintained: Maintained;
  readonly alarm: Alarm;
  /** How often it has changed since it was last checked. */
  changes: number;
}

/** A stream or job that has changed this often is checked in the next round, however many others there are. */
const busyChanges = 32;

/**
 * Checks a process's streams and jobs for chores, on one timer. With many of them, each round takes the next few. One
 * that needs nothing is not woken, and so leaves the garbage collector no timers or promises to clear up.
 */
export class MaintenanceRounds {
  readonly #context: WatchContext & { readonly activity: Activity };
  readonly #ticker: Ticker;
  /** A queue: each goes to the back once it has had its turn. */
  readonly #waiting = new Set<Waiter>();
  readonly #busy = new Set<Waiter>();
  /** Rings when the last waiter has left. */
  readonly #emptied = new Alarm();
  #isRunning = false;

  constructor(context: WatchContext & { readonly activity: Activity }, ticker: Ticker) {
    this.#context = context;
    this.#ticker = ticker;
  }

  /** Waits until a round finds a chore, and then does chores until none is left. */
  async maintain(maintained: Maintained, guard: Guard, signal: AbortSignal): Promise<void> {
    await this.#waitUntilDue(maintained, signal);
    await doChores(maintained, guard, signal);
  }

  async #waitUntilDue(maintained: Maintained, signal: AbortSignal): Promise<void> {
    const { catalog, clock } = this.#context;
    const waiter = { maintained, alarm: new Alarm(), changes: 0 };
    const unwatch = catalog.watch([[maintained.kind, maintained.name]], () => {
      if (++waiter.changes > busyChanges) this.#busy.add(waiter);
    });
    this.#waiting.add(waiter);
    if (!this.#isRunning) void this.#run();
    await waiter.alarm.wait(clock, Infinity, signal);
    unwatch();
    this.#waiting.delete(waiter);
    this.#busy.delete(waiter);
    if (this.#waiting.size === 0) this.#emptied.ring();
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    while (this.#waiting.size > 0) {
      this.#emptied.reset();
      await this.#emptied.wait(this.#context.clock, limits.idlePollMs);
      for (const waiter of this.#takeRound()) {
        waiter.changes = 0;
        if (this.#isDue(waiter.maintained)) waiter.alarm.ring();
      }
    }
    this.#isRunning = false;
  }

  #takeRound(): Set<Waiter> {
    const round = new Set(this.#busy);
    this.#busy.clear();
    let left = Math.ceil(this.#waiting.size / this.#ticker.slowdown);
    for (const waiter of this.#waiting) {
      if (left-- === 0) break;
      round.add(waiter);
      this.#waiting.delete(waiter);
      this.#waiting.add(waiter);
    }
    return round;
  }

  /** Only a turn that ends well clears old failures, so a stream or job with any failure is woken even with no chore. */
  #isDue({ name, doing, nextChore }: Maintained): boolean {
    const { activity, catalog } = this.#context;
    if (activity.failing.has(doing) || catalog.latest.all("failure", name).length > 0) return true;
    try {
      return nextChore() !== undefined;
    } catch {
      // Its own loop meets the error too, and reports it.
      return true;
    }
  }
}
