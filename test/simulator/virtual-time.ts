/**
 * Resolves once no file or DuckDB call is in flight. With one thread in libuv's pool those calls end in the order in
 * which they began, so all that happens before then happens in the same order every time.
 */
const quiet = () => new Promise((resolve) => process.once("beforeExit", () => setImmediate(resolve)));

/** Time that passes only while nothing is being computed, one sleeper at a time. */
export class VirtualTime {
  /** What sleepers go by. It never jumps. */
  elapsed = 0;
  /** What the clock reads when nothing has elapsed. Changing it is a jump of the clock. */
  origin = Date.parse("2026-06-01T00:00:00Z");
  #sleepers = [];

  now(): number {
    return this.origin + this.elapsed;
  }

  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    if (ms <= 0 || signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const at = this.elapsed + Math.ceil(ms);
      const wake = () => {
        this.#sleepers = this.#sleepers.filter((sleeper) => sleeper.wake !== wake);
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      signal?.addEventListener("abort", wake);
      this.#sleepers.splice(this.#sleepers.findLastIndex((sleeper) => sleeper.at <= at) + 1, 0, { at, wake });
    });
  }

  /** Lets everything run for this long, or until `isDone`. */
  async pass(ms: number, isDone = () => false): Promise<void> {
    const end = this.elapsed + ms;
    for (await quiet(); !isDone(); await quiet()) {
      const [next] = this.#sleepers;
      this.elapsed = Math.min(next?.at ?? end, end);
      if (!next || next.at > end) return;
      next.wake();
    }
  }
}
