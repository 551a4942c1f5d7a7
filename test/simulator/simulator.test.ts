import { expect, test } from "vitest";
import { limits } from "../../core/base/limits.ts";
import { families } from "../laws/families/table.ts";
import { launch, only } from "./launch.ts";
import { layerLimits } from "./layers.ts";
import { plantedBugs } from "./planted-bugs.ts";
import {
  burstLimits,
  busyKeyLimits,
  effectLimits,
  indexLimits,
  lowLimits,
  scenarioOf,
  withFamily,
  writeFaults,
} from "./scenario.ts";

const failuresOf = (outcomes) => outcomes.flatMap(({ name, failure }) => (failure ? [`${name}: ${failure}`] : []));
/** CI runs these at a low priority, where they can wait most of its length for the processor. */
const timeout = 1_200_000;

test("every limit that a seed lowers exists", () => {
  const lowered = { ...lowLimits, ...burstLimits, ...effectLimits, ...indexLimits, ...layerLimits, ...busyKeyLimits };
  expect(Object.keys(lowered).filter((name) => !(name in limits))).toEqual([]);
});

test("the promise holds under faults, and a seed replays exactly", { timeout }, async () => {
  const outcomes = await launch([[{ from: 1, to: 61, step: 1 }]]);
  expect(failuresOf(outcomes)).toEqual([]);
  const happened = outcomes.flatMap(({ counts }) => Object.keys(counts));
  expect(happened).toEqual(expect.arrayContaining([...writeFaults, "takeover", "compaction", "version changed"]));
  expect(happened).toEqual(expect.arrayContaining(["call", "packing", "packing of results"]));
  const liveWork = ["tick", "tick of a view", "detach", "refresh beside ticks", "view update", "view reconnected"];
  expect(happened).toEqual(expect.arrayContaining([...liveWork, "news", "partial news", "following ended early"]));
  const again = await launch([only(40, 30, 20, 10)]);
  expect(again).toEqual(again.map(({ seed }) => outcomes[seed - 1]));
});

test("results that need expired records are right, or a gap", { timeout }, async () => {
  const outcomes = await launch([[{ from: 1, to: 17, step: 1 }]], { expiry: true });
  expect(failuresOf(outcomes)).toEqual([]);
  expect(outcomes.filter(({ counts }) => counts.expiry).length).toBeGreaterThan(6);
});

test("the promise holds for tables, and for jobs that read other jobs", { timeout }, async () => {
  const outcomes = await launch([[{ from: 1, to: 11, step: 1 }]], { layers: true });
  expect(failuresOf(outcomes)).toEqual([]);
  const happened = outcomes.flatMap(({ counts }) => Object.keys(counts));
  expect(happened).toEqual(expect.arrayContaining(["tick of a job on a job", "tombstone", "detach", "takeover"]));
});

test("a sealed row never changes, and with its adjustments it is the reference's", { timeout }, async () => {
  const outcomes = await launch([[{ from: 1, to: 9, step: 1 }]], { sealing: true });
  expect(failuresOf(outcomes)).toEqual([]);
  const happened = outcomes.flatMap(({ counts }) => Object.keys(counts));
  expect(happened).toEqual(expect.arrayContaining(["sealed", "unsealed", "adjustment"]));
});

test("an erased record never returns", { timeout }, async () => {
  const outcomes = await launch([[{ from: 2, to: 6, step: 1 }]], { erasing: true });
  expect(failuresOf(outcomes)).toEqual([]);
  const happened = outcomes.flatMap(({ counts }) => Object.keys(counts));
  expect(happened).toEqual(expect.arrayContaining(["erasure", "dropped", "search of every byte"]));
});

test("an Iceberg snapshot is one state of the catalog, and can be read until it expires", { timeout }, async () => {
  const outcomes = await launch([[{ from: 1, to: 4, step: 1 }]], { iceberg: true });
  expect(failuresOf(outcomes)).toEqual([]);
  expect(outcomes.flatMap(({ counts }) => Object.keys(counts))).toContain("Iceberg table read");
});

test("the promise holds for every family of steps", { timeout }, async () => {
  const seeds = Array.from({ length: 14 }, (_, at) => 1 + at);
  const steps = seeds.flatMap((seed) => withFamily(scenarioOf(seed), seed, "all").recipe);
  expect(steps.map(({ family }) => family)).toEqual(expect.arrayContaining(Object.keys(families)));
  expect(failuresOf(await launch([only(...seeds)], { family: "all" }))).toEqual([]);
});

test("a crash before or after any write of a run loses nothing", { timeout }, async () => {
  const outcomes = await launch([only(16)], { everyWrite: true });
  expect(outcomes.length).toBeGreaterThan(30);
  expect(failuresOf(outcomes)).toEqual([]);
});

/** Only a few seeds in a hundred meet the fault that a planted bug needs. */
const seedsSearchedMax = 600;

test.each(Object.entries(plantedBugs))(
  "the simulator finds a planted bug: %s",
  { timeout },
  async (name, { seed, edits, law = "" }) => {
    const breaksALaw = ({ failure }) => failure?.includes("AssertionError") && failure.includes(law);
    const onOutcome = (outcome) => (breaksALaw(outcome) ? "stop" : undefined);
    const outcomes = await launch([[{ from: seed, to: seed + seedsSearchedMax, step: 1 }]], { edits, onOutcome });
    const found = outcomes.find(breaksALaw);
    expect(found, `one of ${seedsSearchedMax} seeds from ${seed} breaks a law`).toBeDefined();
    if (found.seed !== seed) console.warn(`To save time, give "${name}" the seed ${found.seed} in planted-bugs.ts.`);
  },
);
