import { randomBytes } from "node:crypto";
import { t, table } from "continuum-pipeline";
import { expect, test } from "vitest";
import { testProject } from "../project.ts";
import { hour } from "../readings.ts";
import { published } from "./published.ts";

test("a table whose rows don't fit in memory together is published in shares, with each row once", async () => {
  const pages = table("pages", {
    columns: { id: t.int(), body: t.string(), at: t.timestamp() },
    key: "id",
    time: "at",
  });
  const project = await testProject({ streams: [pages], memory: "256MiB", iceberg: true });
  function* versions(count: number, hours: number) {
    for (let id = 0; id < count; id++) yield { id, body: randomBytes(2500).toString("hex"), at: hour(hours) };
  }
  await project.app.append(pages, versions(60_000, 0));
  await project.run();
  await project.app.append(pages, versions(5, 1));
  await project.run();
  const { rows, dataFiles } = await published(project.app, "pages");
  expect(dataFiles.length).toBeGreaterThan(2);
  expect([rows.length, new Set(rows.map(({ id }) => id)).size]).toEqual([60_000, 60_000]);
  expect(rows.filter(({ at }) => at === hour(1).toISOString())).toHaveLength(5);
});
