import { postgres, s3 } from "continuum-pipeline";
import { expect, test } from "vitest";
import { freshBucket, freshDatabase, s3Options } from "../../../services.ts";
import { Deployment } from "../../deployment.ts";
import { during, expectedTotals, hourly } from "../../readings.ts";
import { setLimits } from "../../set-limits.ts";
import { tinyIndex, totalsOf } from "./history.ts";

test("pages in S3 under a PostgreSQL catalog are read by a process that has no copies", async () => {
  setLimits({ ...tinyIndex, recentEntriesKept: 0, rootPagesMax: 1 });
  const deployment = new Deployment();
  const store = s3({ ...s3Options, bucket: await freshBucket() });
  const config = { store, catalog: postgres(await freshDatabase()), jobs: [hourly()] };
  const writer = await deployment.open(config);
  for (let at = 0; at < 4; at++) {
    await writer.append("readings", during(at, at + 1));
    await writer.run({ once: true });
    await writer.archive({ trim: true });
  }
  await writer.run({ once: true });
  await deployment.closeAll();
  deployment.remove("cache");

  const reader = await deployment.open(config);
  expect(await totalsOf(reader)).toEqual(expectedTotals(during(0, 4)));
  expect(await reader.query("readings")).toHaveLength(16);
  // Four segments, their raw siblings and four result files, and three pages for each index.
  expect(await reader.verify()).toMatchObject({ ok: true, objects: 18 });
});
