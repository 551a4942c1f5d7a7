import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { VirtualClock } from "continuum-pipeline/testing";
import { expect, test } from "vitest";
import { Deployment } from "../../core/deployment.ts";
import { config } from "../../fixtures/format-1/project.ts";

const fixture = join(import.meta.dirname, "../../fixtures/format-1");

// `killed` holds what the first release, with another SQLite driver, added to `data` when it ran once, appended a
// payment of 7 cents and got SIGKILL. Those commits are in the write-ahead logs alone.
test.each([
  ["with their indexes", []],
  ["without their indexes", ["catalog.sqlite-shm", "log/log.sqlite-shm"]],
])("the hot write-ahead logs of format version 1 are recovered %s", async (_, lost) => {
  const deployment = new Deployment(new VirtualClock("2024-03-01T04:02:00Z"));
  for (const part of ["data", "killed"]) cpSync(join(fixture, part), deployment.directory, { recursive: true });
  for (const name of lost) rmSync(join(deployment.directory, name));
  const app = await deployment.open({ ...config, directory: ".continuum" });
  const balances = async () => (await app.query("balances")).map((row) => row.balance);

  expect(await balances()).toEqual([500, 200, 550, 450, 225]);
  await app.run({ once: true });
  expect(await balances()).toEqual([500, 200, 550, 450, 225, 232]);
  expect(await app.verify()).toMatchObject({ ok: true });
});
