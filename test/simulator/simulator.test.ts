import { expect, test } from "vitest";
import { failedExpirySeeds, failedSeeds } from "./failed-seeds.ts";
import { launch, only } from "./launch.ts";
import { plantedBugs } from "./planted-bugs.ts";
import { writeFaults } from "./scenario.ts";

const failuresOf = (outcomes) => outcomes.flatMap(({ name, failure }) => (failure ? [`${name}: ${failure}`] : []));
const timeout = 300_000;

test("the promise holds under faults, and a seed replays exactly", { timeout }, async () => {
  const outcomes = await launch([[{ from: 1, to: 61, step: 1 }]]);
  expect(failuresOf(outcomes)).toEqual([]);
  const happened = outcomes.flatMap(({ counts }) => Object.keys(counts));
  expect(happened).toEqual(expect.arrayContaining([...writeFaults, "takeover", "compaction", "version changed"]));
  const again = await launch([only(40, 30, 20, 10)]);
  expect(again).toEqual(again.map(({ seed }) => outcomes[seed - 1]));
});

test("every seed that has ever failed passes", { timeout }, async () => {
  const outcomes = await launch([only(...failedSeeds)]);
  expect(outcomes).toHaveLength(failedSeeds.length);
  expect(failuresOf(outcomes)).toEqual([]);
});

test("results that need expired records are right, or a gap", { timeout }, async () => {
  const outcomes = await launch([[{ from: 1, to: 11, step: 1 }, ...only(...failedExpirySeeds)]], { expiry: true });
  expect(failuresOf(outcomes)).toEqual([]);
  expect(outcomes.filter(({ counts }) => counts.expiry).length).toBeGreaterThan(failedExpirySeeds.length);
});

test("a crash before or after any write of a run loses nothing", { timeout }, async () => {
  const outcomes = await launch([only(3)], { everyWrite: true });
  expect(outcomes.length).toBeGreaterThan(30);
  expect(failuresOf(outcomes)).toEqual([]);
});

test.each(Object.entries(plantedBugs))("the simulator finds a planted bug: %s", async (_, { seed, edits }) => {
  expect(failuresOf(await launch([only(seed)], { edits }))).toEqual([expect.stringContaining("AssertionError")]);
});
