import fc from "fast-check";
import { expect, test } from "vitest";
import { overlaps, union } from "../../core/base/time/ranges.ts";
import { Flow } from "../../core/builder/flow.ts";
import { affectedBy, reachOf } from "../../core/operators/common/analysis/reach.ts";
import { sourcesOf } from "../../core/operators/common/analysis/tree.ts";
import { families, recipesAround } from "./families/table.ts";
import { planOf, streamsAndTablesOf } from "./plan-twins.ts";
import { layeredRecipes, recipes } from "./recipes.ts";
import { seeded } from "./seeds.ts";

const origin = Date.UTC(2024, 2, 30, 22);
const tick = 600_000;
const instant = (ticks: number) => [{ from: origin + ticks * tick, to: origin + ticks * tick + 1 }];

// Only the data says how far a session reaches, so its two directions are bounds, and not each other's inverse.
const hasNoSession = (recipe) => !recipe.some((step) => step.window?.kind === "session");

const sources = streamsAndTablesOf({ scale: [origin, tick], lateness: 0 });

function expectInverses(recipe, recordAt: number): void {
  const twin = planOf(recipe, sources, tick);
  for (const plan of [Flow.planOf(twin.flow), ...twin.above.map(({ job }) => job.spec.plan)]) {
    for (const name of sourcesOf(plan)) {
      // A captured version may be a snapshot's row, which counts at time 0 too.
      const times = union(instant(recordAt), name === "captured" ? [{ from: 0, to: 1 }] : []);
      const affected = affectedBy(plan, (source) => (source === name ? times : []), { extents: [] });
      for (let resultAt = 0; resultAt <= 12; resultAt++) {
        const reach = reachOf(plan, instant(resultAt), []).get(name) ?? [];
        const place = `a record of "${name}" at tick ${recordAt}, and the results at tick ${resultAt}`;
        expect(overlaps(affected, instant(resultAt)), place).toBe(overlaps(reach, times));
      }
    }
  }
}

// These read no record, so they can try far more plans than the laws that run the engine.
test("a record affects exactly the results that reach back to it", () => {
  fc.assert(fc.property(recipes.filter(hasNoSession), fc.nat(12), expectInverses), seeded(1, 300));
});

test("so does a version of a table, and a row of another job", () => {
  fc.assert(fc.property(layeredRecipes.filter(hasNoSession), fc.nat(12), expectInverses), seeded(2, 300));
});

const hasExactReach = (recipe) =>
  hasNoSession(recipe) && !recipe.some(({ family, options }) => families[family]?.hasLooseReach?.(options));

test.each(Object.keys(families))("so does a record that meets a step of the family %s", (family) => {
  fc.assert(fc.property(recipesAround(family).filter(hasExactReach), fc.nat(12), expectInverses), seeded(3, 60));
});
