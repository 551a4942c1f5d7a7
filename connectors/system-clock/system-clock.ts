import type { Clock } from "../../core/base/clock.ts";

/** Node fires a longer timer at once. */
const timerMsMax = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  // The promise form of `setTimeout` makes an error for each abort, and a live run cuts many sleeps short.
  sleep: (ms, signal) =>
    new Promise((resolve) => {
      if (signal?.aborted) return resolve();
      const wake = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.min(Math.max(ms, 0), timerMsMax));
      signal?.addEventListener("abort", wake);
    }),
};
