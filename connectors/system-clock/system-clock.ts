import { setTimeout } from "node:timers/promises";
import type { Clock } from "../../core/base/clock.ts";

/** Node fires a longer timer at once. */
const timerMsMax = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  sleep: (ms, signal) => setTimeout(Math.min(Math.max(ms, 0), timerMsMax), undefined, { signal }).catch(() => {}),
};
