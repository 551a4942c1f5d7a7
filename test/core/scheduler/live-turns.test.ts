import { setImmediate } from "node:timers/promises";
import { VirtualClock } from "continuum-pipeline/testing";
import { expect, test } from "vitest";
import { limits } from "../../../core/base/limits.ts";
import { LiveTurns } from "../../../core/scheduler/live-turns.ts";

test("a stream reads when another has finished, failed, or been slow for too long", async () => {
  const clock = new VirtualClock();
  const turns = new LiveTurns(clock);
  const begun = [];
  const read = () => new Promise((resolve, reject) => begun.push({ resolve, reject }));
  const { signal } = new AbortController();
  const reads = Array.from({ length: limits.liveTurnsAtOnce + 3 }, () => turns.take(read, signal));
  const outcomes = Promise.allSettled(reads);
  const waitingAfter = async (event) => {
    event();
    await setImmediate();
    return reads.length - begun.length;
  };
  expect(await waitingAfter(() => {})).toBe(3);
  expect(await waitingAfter(() => begun[0].resolve())).toBe(2);
  expect(await waitingAfter(() => begun[1].reject(new Error("down")))).toBe(1);
  expect(await waitingAfter(() => clock.advance(`${limits.liveTurnMsMax}ms`))).toBe(0);
  for (const { resolve } of begun) resolve();
  expect((await outcomes).filter(({ status }) => status === "rejected")).toHaveLength(1);
});
