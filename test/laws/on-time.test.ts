import fc from "fast-check";
import { expect, test } from "vitest";
import { histories, madeOnTime, onTimeHistories, withTables } from "./histories.ts";
import { Play } from "./play.ts";
import { layeredRecipes, widerRecipes } from "./recipes.ts";
import { searchTimeoutMs, seeded } from "./seeds.ts";
import type { JobTwin } from "./twin.ts";

/** Remembers what the engine has called final, and checks after each run that it still holds. */
function promiseKeeper(): (play: Play) => Promise<void> {
  const settled: { from: string; to: string; rows: unknown[] }[] = [];
  const expired = new Set<string>();
  return async ({ project: { app }, jobs }) => {
    const { job } = jobs.at(-1) as JobTwin;
    for (const { from, to, rows } of settled.splice(0)) {
      const now = await app.query(job, { from, to });
      expect(
        now.map(({ _status, ...row }) => row),
        `complete from ${from} to ${to}`,
      ).toEqual(rows);
    }
    for (const { from, to, status } of (await app.status()).jobs.find((each) => each.name === job.name)?.ranges ?? []) {
      if (status !== "complete" || from >= to) continue;
      settled.push({ from, to, rows: (await app.query(job, { from, to })).map(({ _status, ...row }) => row) });
    }
    const inState = async (state: "matched" | "expired"): Promise<string[]> => {
      const { records = [] } = await app.joins(job, { state, limit: 1_000_000 });
      return records.map(({ join, side, id, key }) => JSON.stringify([join, side, id, key]));
    };
    if (job.spec.joins.length === 0) return;
    expect((await inState("matched")).filter((record) => expired.has(record))).toEqual([]);
    for (const record of await inState("expired")) expired.add(record);
  };
}

test(
  "while records are on time, a complete range never changes and an expired record never matches",
  { timeout: searchTimeoutMs },
  () =>
    fc.assert(
      fc.asyncProperty(widerRecipes, onTimeHistories, (recipe, history) =>
        Play.through(recipe, history, promiseKeeper()),
      ),
      seeded(2, 15),
    ),
);

test("the same holds of a job that reads tables and other jobs", { timeout: searchTimeoutMs }, () =>
  fc.assert(
    fc.asyncProperty(fc.noBias(layeredRecipes), withTables(histories).map(madeOnTime), (recipe, history) =>
      Play.through(recipe, history, promiseKeeper()),
    ),
    seeded(6, 2),
  ),
);
