import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SpoolFiles } from "../../../core/storage/source/spool/spool-files.ts";
import { Deployment, totals } from "../deployment.ts";
import { during, expectedTotals, hourly, readings } from "../readings.ts";

test("a new process takes nothing from an earlier one's scratch files, though it has the same process id", async () => {
  const deployment = new Deployment();
  const earlier = await deployment.open({ jobs: [hourly()] });
  await earlier.append("readings", during(0, 2));
  await earlier.run({ once: true });
  // It is never closed, as if killed, and leaves a damaged file under each name that a process begins with.
  const work = join(deployment.directory, "cache/work");
  const [folder = ""] = readdirSync(work);
  const left = Array.from({ length: 50 }, (_, at) => join(work, folder, `${at + 1}.parquet`));
  for (const path of left) writeFileSync(path, "left behind");

  const app = await deployment.open({ jobs: [hourly()] });
  await app.append("readings", during(2, 4));
  await app.run({ once: true });
  await app.archive({ trim: true });
  expect(await totals(app)).toEqual(expectedTotals(during(0, 4)));
  expect(await app.query("readings")).toMatchObject([...during(0, 2), ...during(2, 4)]);
  expect((await app.verify()).faults).toEqual([]);
  expect(left.map((path) => readFileSync(path, "utf8"))).toEqual(left.map(() => "left behind"));
});

test("a spool never writes into a file that is already there", () => {
  const path = join(new Deployment().root, "spool.parquet");
  writeFileSync(path, "left behind");
  expect(() => new SpoolFiles(readings().spec, () => path, undefined)).toThrow(/EEXIST/);
  expect(readFileSync(path, "utf8")).toBe("left behind");
});
