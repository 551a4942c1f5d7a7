import fc from "fast-check";
import { type StepRecipe, steps, wiring } from "../recipes.ts";
import type { Family } from "./family.ts";
import { joins } from "./joins.ts";
import { money } from "./money.ts";
import { nested } from "./nested.ts";
import { over } from "./over.ts";
import { sketches } from "./sketches.ts";
import { timers } from "./timers.ts";
import { zones } from "./zones.ts";

export const families: Record<string, Family<unknown>> = { joins, timers, over, nested, zones, money, sketches };

function stepsOf(family: string): fc.Arbitrary<StepRecipe> {
  const model = { options: families[family].options, other: fc.nat(4), ...wiring };
  return fc.record(model, { noNullPrototype: true }).map((step) => ({ op: "family", family, ...step }));
}

/** Plans with a step of one family among ordinary steps. With "all", any step may be of any family. */
export function recipesAround(family: string): fc.Arbitrary<readonly StepRecipe[]> {
  const own = family === "all" ? fc.oneof(...Object.keys(families).map(stepsOf)) : stepsOf(family);
  const neighbours = fc.array(fc.oneof({ weight: 2, arbitrary: steps }, { weight: 1, arbitrary: own }), {
    maxLength: 2,
  });
  return fc.tuple(neighbours, own, neighbours).map(([before, step, after]) => [...before, step, ...after]);
}
