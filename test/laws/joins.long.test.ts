import fc from "fast-check";
import { describe, test } from "vitest";
import { testProject } from "../core/project.ts";
import { joinOptions } from "./families/joins.ts";
import { denseHistories, tableNames, withTables } from "./histories.ts";
import { streamsOf } from "./plan-twins.ts";
import { Play } from "./play.ts";
import { pushHistory } from "./push-history.ts";
import { is } from "./recipes.ts";
import { seeded, searchTimeoutMs as timeout } from "./seeds.ts";

// A random plan seldom joins the two streams themselves, and never a table, so these do nothing else.

const joinOf = (options, wiring) => ({ op: "family", family: "joins", options, ...wiring });
const histories = withTables(denseHistories);
const plans = {
  "a stream": joinOptions.map((options) => [joinOf(options, { other: 1 })]),
  "a table": fc
    .tuple(joinOptions, is(...tableNames))
    .map(([options, table]) => [{ op: "table", table }, joinOf(options, { back: 1 })]),
};

describe.each(Object.entries(plans))("any join with %s", (_, recipes) => {
  test("gives the reference's results", { timeout }, () =>
    fc.assert(
      fc.asyncProperty(fc.noBias(recipes), histories, (recipe, history) => Play.through(recipe, history)),
      seeded(1, 8),
    ),
  );

  test("has live changes that add up to the reference's rows", { timeout }, async () => {
    const project = await testProject({ streams: streamsOf({ scale: [0, 1], lateness: 0, rounds: [] }), threads: 1 });
    // A truncate is left to bulk.
    const withoutTruncates = histories.filter((history) => !JSON.stringify(history).includes("truncate"));
    await fc.assert(
      fc.asyncProperty(fc.noBias(recipes), withoutTruncates, (recipe, history) =>
        pushHistory(project, recipe, history),
      ),
      seeded(2, 100),
    );
  });
});
