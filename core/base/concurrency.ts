import { setMaxListeners } from "node:events";

/** Like `Promise.all`, but fails only once all have ended, so that none outlives what it uses. */
export async function settleAll<T>(tasks: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(tasks);
  return Promise.all(tasks);
}

/** Runs tasks side by side. The first to fail stops the rest, and its error is thrown once they have ended. */
export async function taskGroup(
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
