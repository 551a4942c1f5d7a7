import fc from "fast-check";
import { test } from "vitest";
import { histories } from "./histories.ts";
import { Play } from "./play.ts";
import { widerRecipes } from "./recipes.ts";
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
