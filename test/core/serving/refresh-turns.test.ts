import { setImmediate } from "node:timers/promises";
import { VirtualClock } from "continuum-pipeline/testing";
import { expect, test } from "vitest";
import { limits } from "../../../core/base/limits.ts";
import { RefreshTurns } from "../../../core/serving/views/refresh-turns.ts";

test("a stream reads when another has finished, failed, or been slow for too long", async () => {
  const clock = new VirtualClock();
  const turns = new RefreshTurns(clock);
  const begun = [];
  const read = () => new Promise((resolve, reject) => begun.push({ resolve, reject }));
  const { signal } = new AbortController();
  const reads = Array.from({ length: limits.viewTurnsAtOnce + 3 }, () => turns.take(read, signal));
  const outcomes = Promise.allSettled(reads);
  const waitingAfter = async (event) => {
    event();
    await setImmediate();
    return reads.length - begun.length;
  };
  expect(await waitingAfter(() => {})).toBe(3);
  expect(await waitingAfter(() => begun[0].resolve())).toBe(2);
  expect(await waitingAfter(() => begun[1].reject(new Error("down")))).toBe(1);
  expect(await waitingAfter(() => clock.advance(`${limits.viewTurnMsMax}ms`))).toBe(0);
  for (const { resolve } of begun) resolve();
  expect((await outcomes).filter(({ status }) => status === "rejected")).toHaveLength(1);
});
