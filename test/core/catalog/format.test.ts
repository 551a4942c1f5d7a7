import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Continuum, sqlite } from "continuum-pipeline";
import { VirtualClock } from "continuum-pipeline/testing";
import { expect, test } from "vitest";
import { Catalog } from "../../../core/catalog/catalog.ts";
import { config } from "../../fixtures/format-1/project.ts";
import { catalogRows, entriesOf } from "../catalog-rows.ts";
import { Deployment } from "../deployment.ts";

const fixture = join(import.meta.dirname, "../../fixtures/format-1");
const stored = { ...config, directory: ".continuum" };

function copied(): Deployment {
  const deployment = new Deployment(new VirtualClock("2024-03-01T04:01:00Z"));
  cpSync(join(fixture, "data"), deployment.directory, { recursive: true });
  return deployment;
}

const hourly = async (app: Continuum) => (await app.query("hourly")).map((row) => `${row.cents} ${row._status}`);
const balances = async (app: Continuum) => (await app.query("balances")).map((row) => `${row.account} ${row.balance}`);

async function expectToGoOn(app: Continuum): Promise<void> {
  await app.run({ once: true });
  expect(await hourly(app)).toEqual(["750 complete", "-900 complete", "-100 complete", "25 provisional"]);
  expect(await balances(app)).toEqual(["ann 500", "bob 200", "ann 550", "ann 450", "bob 225"]);
  expect((await app.status()).streams).toMatchObject([{ accepted: 6, rejected: 1, tombstones: 1, holes: [] }]);
  expect(await app.verify()).toMatchObject({ ok: true, jobs: [{ slicesNotChecked: 0 }, { slicesNotChecked: 0 }] });
}

test("a project of format version 1 opens whole, and goes on from where it was", async () => {
  const deployment = copied();
  const app = await deployment.open(stored);
  const layers = entriesOf(deployment.directory, "layer/balances").map(({ table, kind }) => `${table} ${kind}`);
  expect(layers).toEqual(expect.arrayContaining(["rows base", "rows patch", "calls.post base", "calls.post patch"]));

  expect(await hourly(app)).toEqual(["750 complete", "-900 complete", "-100 provisional"]);
  expect(await balances(app)).toEqual(["ann 500", "bob 200", "ann 550", "ann 450"]);
  expect((await app.query("payments")).map(({ cents }) => cents)).toEqual([500, 200, 50, -900, -100]);
  expect((await app.rejects("payments")).rejects).toMatchObject([{ offset: "3", value: "not JSON" }]);
  expect((await app.rejects("balances")).rejects).toMatchObject([{ reason: expect.stringContaining("overdrawn") }]);
  expect((await app.state("balances", { key: "ann" })).entries).toEqual({ balance: 450 });
  for (const { version, currentVersion } of (await app.status()).jobs) expect(currentVersion).toBe(version);
  await expectToGoOn(app);
});

test.each([
  ["its backup", join(fixture, "catalog.backup")],
  ["its segments", undefined],
])("a catalog of format version 1 is restored from %s", async (_, file) => {
  const deployment = copied();
  deployment.remove("catalog.sqlite");
  const app = await deployment.open(stored);
  await app.restore(file);
  await expectToGoOn(app);
});

test.each(["rows", "calls.post"])("damage to the %s inside its catalog is found and repaired", async (table) => {
  const deployment = copied();
  await new Catalog(await deployment.connect(sqlite()), () => "").commit((draft) => {
    for (const layer of draft.all("layer", "balances").filter((found) => found.table === table))
      draft.put("layer", layer.id, { ...layer, file: { ...layer.file, base64: "" } }, "balances");
  });
  const app = await deployment.open(stored);
  expect((await app.verify()).faults).toMatchObject([{ source: "balances" }, { source: "balances" }]);
  expect((await app.verify({ repair: true })).faults).toEqual([]);
  expect((await app.state("balances", { key: "ann" })).entries).toEqual({ balance: 450 });
  await expectToGoOn(app);
});

test("a project of format version 1 becomes version 2 when it is first written to, and not when it is read", async () => {
  const deployment = copied();
  const app = await deployment.open(stored);
  await hourly(app);
  await app.status();
  expect(entriesOf(deployment.directory, "project")).toMatchObject([{ format: 1 }]);
  await expectToGoOn(app);
  expect(entriesOf(deployment.directory, "project")).toMatchObject([{ format: 2 }]);
});

test("a newer catalog is refused, by a process that is already open too, and left as it is", async () => {
  const deployment = copied();
  const app = await deployment.open(stored);
  const project = { collection: "project", id: "project", body: JSON.stringify({ format: 3, id: "newer" }) };
  await (await deployment.connect(sqlite())).commit(0, () => [project]);
  const before = catalogRows(deployment.directory);
  const refusal = /has format version 3, and this release reads up to 2\. Upgrade continuum-pipeline/;
  await expect(deployment.open(stored)).rejects.toThrow(refusal);
  await expect(app.run()).rejects.toThrow(refusal);
  expect(catalogRows(deployment.directory)).toEqual(before);
});

test("a newer segment is refused by name, and nothing is restored", async () => {
  const deployment = copied();
  deployment.remove("catalog.sqlite");
  const [path = ""] = deployment.files("store/streams/payments/segments");
  writeFileSync(path, readFileSync(path, "latin1").replace('{"format":1,', '{"format":2,'), "latin1");
  const app = await deployment.open(stored);
  await expect(app.restore()).rejects.toThrow(`The segment ${path} has format version 2`);
  expect(catalogRows(deployment.directory)).toEqual([]);
});
