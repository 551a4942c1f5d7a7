import { expect, test } from "vitest";
import { Activity } from "../../../core/base/activity.ts";
import { ContinuumError, conflict, invalid } from "../../../core/base/errors.ts";
import { backoffMs } from "../../../core/base/retry.ts";
import { supervise, withRetries } from "../../../core/base/supervise.ts";

const down = () => new ContinuumError("unavailable", { problem: "It is down.", remedy: "Wait." });

/** A context whose clock only notes how long it was asked to wait, and work that throws each of `errors` in turn. */
function staged(errors) {
  const waits = [];
  const clock = { now: () => 0, sleep: async (ms) => void waits.push(ms) };
  const logger = { debug() {}, info() {}, warn() {}, error() {} };
  const work = async () => {
    const error = errors.shift();
    if (error) throw error;
  };
  return { context: { clock, logger, activity: new Activity() }, waits, work };
}

test("a backoff doubles up to its limit, and jitter stays within its share", () => {
  expect([1, 2, 3, 4].map((failures) => backoffMs({ firstMs: 100, maxMs: 500 }, failures))).toEqual([
    100, 200, 400, 500,
  ]);
  const jittered = Array.from({ length: 200 }, () => backoffMs({ firstMs: 100, maxMs: 500, jitter: 0.2 }, 1));
  expect(jittered.every((ms) => ms >= 80 && ms <= 120)).toBe(true);
  expect(new Set(jittered).size).toBeGreaterThan(1);
});

test("work that must end gives up at its fifth fault, and lost races don't count among those", async () => {
  const { context, waits, work } = staged([
    down(),
    conflict("Lost."),
    conflict("Lost."),
    down(),
    down(),
    down(),
    down(),
  ]);
  await expect(withRetries(context, "testing", undefined, work)).rejects.toThrow("It is down.");
  expect(waits).toEqual([100, 0, 3, 200, 400, 800]);
});

test("a supervised loop ends on a wrong config only before any turn has worked", async () => {
  const stop = new AbortController();
  const atOnce = staged([invalid("It is wrong.", "Mend it.")]);
  await expect(supervise(atOnce.context, "testing", stop.signal, atOnce.work)).rejects.toThrow("It is wrong.");

  const errors = [undefined, invalid("It is wrong.", "Mend it."), down(), undefined, down()];
  const { context, waits, work } = staged(errors);
  await supervise(context, "testing", stop.signal, async () => (errors.length > 0 ? work() : stop.abort()));
  // The backoff begins again after each turn that works.
  expect(waits).toEqual([100, 200, 100]);
  expect(context.activity.failing.size).toBe(0);
});
