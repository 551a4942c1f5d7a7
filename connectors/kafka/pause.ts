import { setTimeout } from "node:timers/promises";

/** Resolves after the delay, or as soon as a signal aborts. Brokers keep real time, so this takes no clock. */
export async function pause(ms: number, ...signals: (AbortSignal | undefined)[]): Promise<void> {
  if (signals.some((signal) => signal?.aborted)) return;
  const either = new AbortController();
  const abort = (): void => either.abort();
  for (const signal of signals) signal?.addEventListener("abort", abort);
  await setTimeout(Math.min(ms, 2 ** 31 - 1), undefined, { signal: either.signal }).catch(() => {});
  for (const signal of signals) signal?.removeEventListener("abort", abort);
}
