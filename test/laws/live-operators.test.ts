import fc from "fast-check";
import { test } from "vitest";
import { testProject } from "../core/project.ts";
import { denseHistories, withTables } from "./histories.ts";
import { streamsOf } from "./plan-twins.ts";
import { pushHistory } from "./push-history.ts";
import { layeredRecipes, widerRecipes } from "./recipes.ts";
import { searchTimeoutMs, seeded } from "./seeds.ts";

// This has no log, catalog or results, so it can try far more plans than the laws that run the engine.
test("the live operators' changes add up to the reference's rows, and retract only what they have added", {
  timeout: searchTimeoutMs,
}, async () => {
  const project = await testProject({ streams: streamsOf({ scale: [0, 1], lateness: 0, rounds: [] }), threads: 1 });
  await fc.assert(
    fc.asyncProperty(fc.noBias(widerRecipes), denseHistories, (recipe, history) =>
      pushHistory(project, recipe, history),
    ),
    seeded(4, 60),
  );
});

test("so do those of lookups and of a table's current rows", { timeout: searchTimeoutMs }, async () => {
  const project = await testProject({ streams: streamsOf({ scale: [0, 1], lateness: 0, rounds: [] }), threads: 1 });
  const inOneJob = layeredRecipes.map((recipe) => recipe.filter(({ op }) => op !== "job"));
  const onTables = fc.noBias(inOneJob).filter((recipe) => recipe.some((step) => "table" in step));
  // A truncate is left to bulk.
  const withoutTruncates = withTables(denseHistories).map((history) => ({
    ...history,
    rounds: history.rounds.map((round) => ({
      ...round,
      arrivals: round.arrivals.filter(([, , , , , change]) => change !== "truncate"),
    })),
  }));
  await fc.assert(
    fc.asyncProperty(onTables, withoutTruncates, (recipe, history) => pushHistory(project, recipe, history)),
    seeded(7, 40),
  );
});
