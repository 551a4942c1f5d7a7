import { setMaxListeners } from "node:events";
/** Lets a bounded number of tasks run at once, and the rest in the order that they came. */
export class Gate {
  #free: number;
  readonly #waiting: (() => void)[] = [];

  constructor(capacity: number) {
    this.#free = capacity;
  }

  async run<T>(task: () => Promise<T>): Promise<T> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      return await task();
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.#free++;
    }
  }
}

/** Like `Promise.all`, but fails only once all have ended, so that none outlives what it uses. */
export async function allEnded<T>(tasks: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(tasks);
  return Promise.all(tasks);
}

/** Runs tasks side by side. The first to fail stops the rest, and its error is thrown once they have ended. */
export async function together(
  signal: AbortSignal | undefined,
  tasks: readonly ((signal: AbortSignal) => Promise<void>)[],
): Promise<void> {
  const failed = new AbortController();
  const shared = signal ? AbortSignal.any([signal, failed.signal]) : failed.signal;
  setMaxListeners(0, shared);
  const errors: unknown[] = [];
  const stop = (error: unknown): void => {
    if (!shared.aborted) errors.push(error);
    failed.abort();
  };
  await Promise.all(tasks.map((task) => task(shared).catch(stop)));
  if (errors.length > 0) throw errors[0];
}
