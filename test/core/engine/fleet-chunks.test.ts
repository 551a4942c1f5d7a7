import { expect, test } from "vitest";
import { size, union } from "../../../core/base/time/ranges.ts";
import { divideForFleet } from "../../../core/engine/rerun/fleet-chunks.ts";
import { hour, hourly } from "../readings.ts";

const times = [{ from: hour(0).getTime(), to: hour(10_000).getTime() }];
const countRows = (some) => size(some) / 1000;

/** When the last chunk ends. A worker takes two at a time, in order, and shares its one core between them. */
function endOf(chunks: number[], workers: number): number {
  let running: number[][] = Array.from({ length: workers }, () => []);
  for (let now = 0; ; ) {
    for (const tasks of running) while (tasks.length < 2 && chunks.length > 0) tasks.push(chunks.shift());
    const step = Math.min(...running.flatMap((tasks) => tasks.map((left) => left * tasks.length)));
    if (step === Infinity) return now;
    running = running.map((tasks) => tasks.map((left) => left - step / tasks.length).filter((left) => left > 1e-3));
    now += step;
  }
}

test.each([2, 3, 5, 7, 20])("%i workers finish a re-run together, with few chunks each", (workers) => {
  const chunks = divideForFleet(hourly().spec.plan, times, countRows, Infinity, workers);
  expect(union(...chunks)).toEqual(times);
  expect(chunks.reduce((sum, chunk) => sum + size(chunk), 0)).toBe(size(times));
  const starts = chunks.map(([{ from }]) => from);
  expect(starts).toEqual(starts.toSorted((a, b) => b - a));
  expect(chunks.length).toBeLessThan(18 * workers);
  expect(endOf(chunks.map(countRows), workers)).toBeLessThan((1.03 * countRows(times)) / workers);
});
