import fc from "fast-check";
import { changesOf, tableNames } from "../laws/histories.ts";
import { layeredRecipes } from "../laws/recipes.ts";
import { Random } from "./random.ts";

export const layerLimits = { lookupVersions: 1, lookupLookBackMs: 0, resultChangesMax: 2 };

const cut = { op: "job" };
const sums = (window) => ({ op: "aggregate", keys: ["k"], window, v: "sum", w: "rows" });
const tumbling = (width) => ({ kind: "tumbling", width });

/** Shapes that users are sure to write. One seed in two has a random plan instead. */
const shapes = [
  (table, type) => [{ op: "lookup", table, type }, sums(tumbling(4))],
  (table) => [{ op: "table", table }, sums({ kind: "none" }), cut, { op: "union", other: 3 }],
  (table, type) => [
    { op: "lookup", table, type },
    sums(tumbling(2)),
    cut,
    { op: "union", other: 4 },
    sums(tumbling(6)),
  ],
  (_, type) => [
    sums(tumbling(2)),
    cut,
    { op: "join", other: 3, keys: ["k"], before: 2, after: 3, type, pick: "all" },
    cut,
    sums(tumbling(8)),
  ],
];

/** A seed's scenario with a plan that reads tables or other jobs, and with versions of those tables among its records. */
export function withLayers(scenario, seed: number) {
  const random = new Random(-seed);
  const { scale, lateness, onTime } = scenario;
  const [sampled] = fc.sample(fc.noBias(layeredRecipes), { seed, numRuns: 1 });
  const shape = random.pick(...shapes)(random.pick(...tableNames), random.pick("inner", "left"));
  const layered = random.oneIn(2) ? shape : sampled.slice(0, random.pick(2, 3, 4, 6));
  // Of the plan that this one replaces, a family's step is kept, so that it meets tables and other jobs' rows.
  const ofFamily = scenario.recipe.find(({ op }) => op === "family");
  const recipe = ofFamily ? layered.toSpliced(1 + random.below(layered.length), 0, ofFamily) : layered;
  const tables = [...new Set(recipe.flatMap(({ table }) => table ?? []))];

  // A table has no version from before time 0.
  const newest = { plain: lateness, captured: lateness };
  const version = (arrival) => {
    const stream = random.pick(...tables);
    const tick = onTime ? newest[stream] - lateness + random.below(7) : random.below(30);
    newest[stream] = Math.max(newest[stream], tick);
    // A snapshot's row counts at time 0 too, and so is always late.
    const change = random.pick(...changesOf[stream].filter((each) => !onTime || each !== "snapshot"));
    return { ...arrival, stream, tick, change };
  };
  const withVersions = (arrivals) =>
    arrivals.flatMap((arrival) => (tables.length > 0 && !random.oneIn(3) ? [arrival, version(arrival)] : [arrival]));
  // Changes are handed from job to job over several turns, so races need records that come close together.
  const withEchoes = (arrivals) =>
    arrivals.flatMap((arrival) => [
      arrival,
      ...Array.from({ length: random.below(4) }, () => ({
        ...arrival,
        k: random.pick("x", "y"),
        v: random.below(7),
        afterMs: random.pick(1, 3, 6, 12, 25),
      })),
    ]);
  const aimed = (upset) => ({
    ...upset,
    ...(upset.stream && { stream: random.pick(upset.stream, ...tables) }),
    ...(upset.kind === "rerun" && { job: random.pick(0, 0, 1, 2) }),
  });
  const jobsAbove = recipe.filter(({ op }) => op === "job").length;
  return {
    ...scenario,
    recipe,
    scale: [Math.max(scale[0], 0), scale[1]],
    freshnessAbove: random.pick(scenario.freshness, undefined, [{ every: "0ms" }], [{ every: "3s" }]),
    replyMsMax: random.pick(0, 10, 40),
    changesAbove: jobsAbove > 0 && !random.oneIn(3),
    limits: { ...scenario.limits, ...Object.fromEntries(Object.entries(layerLimits).filter(() => random.oneIn(2))) },
    steps: scenario.steps.map((step) => ({
      ...step,
      upsets: step.upsets.map(aimed),
      arrivals: withVersions(step.arrivals),
      trickle: withVersions(withEchoes(step.trickle)),
    })),
  };
}
