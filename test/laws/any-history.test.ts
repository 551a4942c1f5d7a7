import fc from "fast-check";
import { test } from "vitest";
import { histories, withTables } from "./histories.ts";
import { Play } from "./play.ts";
import { layeredRecipes, widerRecipes } from "./recipes.ts";
import { searchTimeoutMs, seeded } from "./seeds.ts";

test(
  "any plan gives the reference's rows, rejects and join states, after any history",
  { timeout: searchTimeoutMs },
  () =>
    fc.assert(
      fc.asyncProperty(widerRecipes, histories, (recipe, history) => Play.through(recipe, history)),
      seeded(1, 30),
    ),
);

test("so does each job of a plan that reads tables and is cut into several", { timeout: searchTimeoutMs }, () =>
  fc.assert(
    fc.asyncProperty(fc.noBias(layeredRecipes), withTables(histories), (recipe, history) =>
      Play.through(recipe, history),
    ),
    seeded(5, 3),
  ),
);
