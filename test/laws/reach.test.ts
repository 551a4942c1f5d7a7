import fc from "fast-check";
import { expect, test } from "vitest";
import { overlaps } from "../../core/base/time/ranges.ts";
import { Flow } from "../../core/builder/flow.ts";
import { affectedBy, reachOf } from "../../core/operators/common/analysis/reach.ts";
import { planOf, streamsOf } from "./plan-twins.ts";
import { recipes } from "./recipes.ts";
import { seeded } from "./seeds.ts";

const origin = Date.UTC(2024, 2, 30, 22);
const tick = 600_000;
const instant = (ticks: number) => [{ from: origin + ticks * tick, to: origin + ticks * tick + 1 }];

// Only the data says how far a session reaches, so its two directions are bounds, and not each other's inverse.
const withoutSessions = recipes.filter((recipe) => !recipe.some((step) => step.window?.kind === "session"));

// This reads no record, so it can try far more plans than the laws that run the engine.
test("a record affects exactly the results that reach back to it", () => {
  const streams = streamsOf({ scale: [origin, tick], lateness: 0 });
  const agrees = fc.property(withoutSessions, fc.nat(12), (recipe, recordAt) => {
    const plan = Flow.planOf(planOf(recipe, streams, tick).flow);
    for (const { name } of streams) {
      const affected = affectedBy(plan, (stream) => (stream === name ? instant(recordAt) : []), { extents: [] });
      for (let resultAt = 0; resultAt <= 12; resultAt++) {
        const reach = reachOf(plan, instant(resultAt), []).get(name) ?? [];
        const place = `a record of "${name}" at tick ${recordAt}, and the results at tick ${resultAt}`;
        expect(overlaps(affected, instant(resultAt)), place).toBe(overlaps(reach, instant(recordAt)));
      }
    }
  });
  fc.assert(agrees, seeded(1, 300));
});
