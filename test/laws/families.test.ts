import fc from "fast-check";
import { describe, test } from "vitest";
import { testProject } from "../core/project.ts";
import { families, recipesAround } from "./families/table.ts";
import { denseHistories, histories } from "./histories.ts";
import { streamsOf } from "./plan-twins.ts";
import { Play } from "./play.ts";
import { pushHistory } from "./push-history.ts";
import { seeded, searchTimeoutMs as timeout } from "./seeds.ts";

describe.each(Object.keys(families))("family %s", (family) => {
  const plans = families[family].plans((options, wiring) => ({ op: "family", family, options, ...wiring }));

  for (const [at, [name, recipe]] of plans.entries()) {
    test(`${name} gives the reference's results`, { timeout }, () =>
      fc.assert(
        fc.asyncProperty(denseHistories, (history) => Play.through(recipe, history)),
        seeded(3 + at, 1),
      ),
    );
  }

  test("any plan gives the reference's results, after any history", { timeout }, () =>
    fc.assert(
      fc.asyncProperty(fc.noBias(recipesAround(family)), histories, (recipe, history) => Play.through(recipe, history)),
      seeded(1, 1),
    ),
  );

  test("the live operators' changes add up to the reference's rows", { timeout }, async () => {
    const project = await testProject({ streams: streamsOf({ scale: [0, 1], lateness: 0, rounds: [] }), threads: 1 });
    await fc.assert(
      fc.asyncProperty(fc.noBias(recipesAround(family)), denseHistories, (recipe, history) =>
        pushHistory(project, recipe, history),
      ),
      seeded(2, 12),
    );
  });
});
