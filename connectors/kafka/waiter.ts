import { byAddress, type Cluster } from "./cluster.ts";
import { kafkaLimits } from "./limits.ts";
import { pause } from "./pause.ts";
import { refuseUnlessZero } from "./protocol/error-codes.ts";
import { type FetchSpec, fetchBatches } from "./protocol/reading.ts";

/** A wait that fails lasts this long, so that a caller's loop doesn't spin during an outage. */
const failureMs = 250;

/** Waits with long-poll fetches, one for each leader. */
export class Waiter {
  readonly #cluster: Cluster;
  /** Only closing its socket could cancel a poll. So it runs on, and the next wait for the same offsets joins it. */
  readonly #polls = new Map<string, Promise<boolean>>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  async wait(topic: string, ends: ReadonlyMap<number, number>, timeoutMs: number, signal: AbortSignal): Promise<void> {
    const { closed } = this.#cluster.pool;
    if (signal.aborted || closed.aborted) return;
    const over = new AbortController();
    this.#watch(topic, ends, over.signal)
      .catch(() => pause(failureMs, over.signal))
      .then(() => over.abort());
    await pause(timeoutMs, signal, closed, over.signal);
    over.abort();
  }

  async #watch(topic: string, ends: ReadonlyMap<number, number>, over: AbortSignal): Promise<void> {
    const positions = ((await this.#cluster.layout(topic))?.leaders ?? []).flatMap((leader) => {
      const offset = ends.get(leader.partition);
      return offset === undefined ? [] : [{ ...leader, offset }];
    });
    const watches = [...byAddress(positions)].map(async ([address, group]) => {
      if (address === undefined || this.#cluster.pool.outage(address)) return pause(failureMs, over);
      while (!over.aborted && !(await this.#poll(address, topic, group)));
    });
    await (watches.length > 0 ? Promise.race(watches) : pause(kafkaLimits.pollMsMax, over));
  }

  #poll(address: string, topic: string, positions: FetchSpec["positions"]): Promise<boolean> {
    const key = `${address} ${topic} ${positions.map(({ partition, offset }) => `${partition}@${offset}`)}`;
    const poll = this.#polls.get(key) ?? this.#fetch(address, topic, positions).finally(() => this.#polls.delete(key));
    this.#polls.set(key, poll);
    return poll;
  }

  async #fetch(address: string, topic: string, positions: FetchSpec["positions"]): Promise<boolean> {
    const began = performance.now();
    const request = fetchBatches({ topic, positions, bytes: 1, holdMs: kafkaLimits.pollMsMax });
    try {
      const replies = await this.#cluster.ask(address, request, "fetch");
      const offsets = new Map(positions.map(({ partition, offset }) => [partition, offset]));
      if (replies.some(({ partition, stable }) => stable > (offsets.get(partition) ?? Infinity))) return true;
      for (const { code } of replies) refuseUnlessZero(code, `wait for "${topic}"`);
    } catch (error) {
      this.#cluster.forget(topic);
      throw error;
    }
    // A broker answers at once, with nothing, in a few states, such as just after a segment rolls.
    if (performance.now() - began < 10) await pause(10, this.#cluster.pool.closed);
    return false;
  }
}
