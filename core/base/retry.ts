import { setTimeout } from "node:timers/promises";

/** When to try something again. */
export interface RetryPolicy {
  /** How long to wait after an error, or undefined to throw it. `failures` counts this one, so it begins at 1. */
  delayAfter(error: unknown, failures: number): number | undefined | Promise<number | undefined>;
  /** By default it waits in real time. */
  sleep?(ms: number): Promise<void>;
}

/**
 * The one retry loop. It is ours because core waits on a `Clock` that tests can run virtually, where retry libraries
 * set timers of their own.
 */
export async function retry<T>(attempt: () => T | Promise<T>, policy: RetryPolicy): Promise<T> {
  for (let failures = 1; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      const delayMs = await policy.delayAfter(error, failures);
      if (delayMs === undefined) throw error;
      await (policy.sleep ?? setTimeout)(delayMs);
    }
  }
}

export interface Backoff {
  readonly firstMs: number;
  readonly maxMs: number;
  /** How much longer each wait is than the last. By default, twice as long. */
  readonly factor?: number;
  /** The share by which a wait may be shorter or longer at random, so that many clients don't retry at once. */
  readonly jitter?: number;
}

/** Exponential backoff: how long to wait after some number of failures in a row. */
export function backoffMs({ firstMs, maxMs, factor = 2, jitter = 0 }: Backoff, failures: number): number {
  const ms = Math.min(firstMs * factor ** (failures - 1), maxMs);
  return jitter === 0 ? ms : ms * (1 + jitter * (2 * Math.random() - 1));
}
