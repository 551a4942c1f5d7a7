import { job } from "continuum-pipeline";
import fc from "fast-check";
import { expect, test } from "vitest";
import { expectToEqualQuery } from "../core/iceberg/published.ts";
import { runBy, withLimits } from "../core/paths.ts";
import { Project } from "../core/project.ts";
import { denseHistories, type History, partitions, withTables } from "./histories.ts";
import { planOf, streamsAndTablesOf } from "./plan-twins.ts";
import { recipes, type StepRecipe } from "./recipes.ts";
import { searchTimeoutMs, seeded } from "./seeds.ts";
import { contentOf, messageOf } from "./tables.ts";

/** With the second, a few rows fill several files, manifests and pages. */
const someLimits = fc.constantFrom(
  {},
  { layerRowsMax: 4, manifestFilesMax: 4, compactionFanIn: 2, patchesMax: 1, inlineBytesMax: 0 },
  {
    layerRowsMax: 2,
    manifestFilesMax: 2,
    pageEntriesMax: 2,
    recentEntriesKept: 0,
    rootPagesMax: 1,
    patchesMax: 0,
    inlineBytesMax: 0,
  },
);

async function play(recipe: readonly StepRecipe[], history: History): Promise<void> {
  const streams = streamsAndTablesOf(history);
  const subject = job("subject", planOf(recipe, streams, history.scale[1]).flow);
  const project = await Project.open({ jobs: [subject], streams, partitions, iceberg: { keep: "1m" } });
  const timeOf = (tick: number): number => history.scale[0] + tick * history.scale[1];
  try {
    for (const [at, { arrivals, path }] of history.rounds.entries()) {
      for (const arrival of arrivals) {
        const [stream, partition, tick] = arrival;
        await project.log.append(stream, [[{ partition, ...messageOf(contentOf(arrival, timeOf(tick))) }]]);
      }
      if (at === 3) await project.app.rerun(subject, { from: timeOf(8), to: timeOf(15) });
      // The sweeper then deletes whatever only the expired snapshots had.
      project.clock.skip(11 * 60_000);
      await runBy(project, path);
      await expectToEqualQuery(project.app, "subject", ...streams.map(({ name }) => name));
    }
    expect(project.warnings.filter((warning) => warning.includes("Iceberg"))).toEqual([]);
  } finally {
    await project.close();
  }
}

test("after any history, each Iceberg table has the rows that query gives", { timeout: searchTimeoutMs }, () =>
  fc.assert(
    fc.asyncProperty(fc.noBias(recipes), withTables(denseHistories), fc.noBias(someLimits), (recipe, history, limits) =>
      withLimits(limits, () => play(recipe, history)),
    ),
    seeded(1, 2),
  ),
);
