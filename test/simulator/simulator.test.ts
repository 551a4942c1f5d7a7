import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { limits } from "../../core/base/limits.ts";
import { families } from "../laws/families/table.ts";
import { outcomesOf, seedsFrom } from "./launch.ts";
import { layerLimits } from "./layers.ts";
import { plantedBugs } from "./planted-bugs.ts";
import {
  burstLimits,
  busyKeyLimits,
  effectLimits,
  indexLimits,
  lowLimits,
  scenarioOf,
  turnLimits,
  withFamily,
  writeFaults,
} from "./scenario.ts";
import { searchFor } from "./search-for-bug.ts";
import { subjects } from "./tally.ts";
import { familyNames, flagsOf, mixedVariantOf, themes } from "./variants.ts";

const failuresOf = (outcomes) => outcomes.flatMap(({ name, failure }) => (failure ? [`${name}: ${failure}`] : []));
/** CI runs these at a low priority, where they can wait most of its length for the processor. */
const timeout = 1_200_000;

test("every limit that a seed lowers exists", () => {
  const lowered = [lowLimits, burstLimits, effectLimits, indexLimits, layerLimits, busyKeyLimits, turnLimits];
  expect(lowered.flatMap(Object.keys).filter((name) => !(name in limits))).toEqual([]);
});

test("the promise holds under faults, and a seed replays exactly", { timeout }, async () => {
  const outcomes = await outcomesOf(seedsFrom(1, 60));
  expect(failuresOf(outcomes)).toEqual([]);
  const happened = outcomes.flatMap(({ counts }) => Object.keys(counts));
  expect(happened).toEqual(expect.arrayContaining([...writeFaults, "takeover", "compaction", "version changed"]));
  expect(happened).toEqual(expect.arrayContaining(["call", "packing", "packing of results"]));
  const liveWork = ["tick", "tick of a view", "detach", "refresh beside ticks", "view update", "view reconnected"];
  expect(happened).toEqual(expect.arrayContaining([...liveWork, "news", "partial news", "following ended early"]));
  const again = await outcomesOf([40, 30, 20, 10]);
  expect(again).toEqual(again.map(({ seed }) => outcomes[seed - 1]));
});

test("results that need expired records are right, or a gap", { timeout }, async () => {
  const outcomes = await outcomesOf(seedsFrom(1, 16), { variant: { theme: "expiry" } });
  expect(failuresOf(outcomes)).toEqual([]);
  expect(outcomes.filter(({ counts }) => counts.expiry).length).toBeGreaterThan(6);
});

test("the promise holds for tables, and for jobs that read other jobs", { timeout }, async () => {
  const outcomes = await outcomesOf(seedsFrom(1, 10), { variant: { theme: "layers" } });
  expect(failuresOf(outcomes)).toEqual([]);
  const happened = outcomes.flatMap(({ counts }) => Object.keys(counts));
  expect(happened).toEqual(expect.arrayContaining(["tick of a job on a job", "tombstone", "detach", "takeover"]));
  expect(happened).toEqual(expect.arrayContaining([subjects.tables, subjects["jobs on jobs"]]));
});

test("a sealed row never changes, and with its adjustments it is the reference's", { timeout }, async () => {
  const outcomes = await outcomesOf(seedsFrom(1, 8), { variant: { theme: "sealing" } });
  expect(failuresOf(outcomes)).toEqual([]);
  const happened = outcomes.flatMap(({ counts }) => Object.keys(counts));
  expect(happened).toEqual(expect.arrayContaining(["sealed", "unsealed", "adjustment"]));
});

test("an erased record never returns", { timeout }, async () => {
  const outcomes = await outcomesOf(seedsFrom(2, 4), { variant: { theme: "erasing" } });
  expect(failuresOf(outcomes)).toEqual([]);
  const happened = outcomes.flatMap(({ counts }) => Object.keys(counts));
  expect(happened).toEqual(expect.arrayContaining(["erasure", "dropped", "search of every byte"]));
});

test("an Iceberg snapshot is one state of the catalog, and can be read until it expires", { timeout }, async () => {
  const outcomes = await outcomesOf(seedsFrom(1, 3), { variant: { iceberg: true } });
  expect(failuresOf(outcomes)).toEqual([]);
  expect(outcomes.flatMap(({ counts }) => Object.keys(counts))).toContain("Iceberg table read");
});

test("the promise holds for every family of steps", { timeout }, async () => {
  const seeds = Array.from({ length: 14 }, (_, at) => 1 + at);
  const steps = seeds.flatMap((seed) => withFamily(scenarioOf(seed), seed, "all").recipe);
  expect(steps.map(({ family }) => family)).toEqual(expect.arrayContaining(Object.keys(families)));
  const outcomes = await outcomesOf(seeds, { variant: { family: "all" } });
  expect(failuresOf(outcomes)).toEqual([]);
  expect(outcomes.flatMap(({ counts }) => Object.keys(counts))).toContain(subjects["timers fired"]);
});

test("a crash before or after any write of a run loses nothing", { timeout }, async () => {
  const outcomes = await outcomesOf([16], { everyWrite: true });
  expect(outcomes.length).toBeGreaterThan(30);
  expect(failuresOf(outcomes)).toEqual([]);
});

test("mixed seeds have every theme and family, with and without Iceberg tables", () => {
  const flags = [...seedsFrom(1, 10_000)].map((seed) => flagsOf(mixedVariantOf(seed)));
  expect(new Set(flags).size).toBe((Object.keys(themes).length + 1) * (familyNames.length + 1) * 2);
});

test("the text that each planted bug replaces is still in the source", () => {
  const edits = Object.values(plantedBugs).flatMap((bug) => bug.edits);
  const sourceOf = (file) => readFileSync(new URL(`../../${file}`, import.meta.url), "utf8");
  expect(edits.filter(([file, text]) => !sourceOf(file).includes(text))).toEqual([]);
});

const bugsOfPlainSeeds = Object.keys(plantedBugs).filter((name) => !plantedBugs[name].variant);

test.each(bugsOfPlainSeeds)("the simulator finds a planted bug: %s", { timeout }, async (name) => {
  expect(await searchFor(name)).toBeDefined();
});
