import { createHash } from "node:crypto";
import { readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { folder, job, sqlite, stream, t } from "continuum-pipeline";
import { expect, onTestFinished, test } from "vitest";
import { nodeHost } from "../../../connectors/node-host/node-host.ts";
import { Catalog } from "../../../core/catalog/catalog.ts";
import { FileCache } from "../../../core/storage/cache/file-cache.ts";
import { Deployment, eventually, live, segments } from "../deployment.ts";
import { during, hourly, readings } from "../readings.ts";

const sensor = "Qz7#north";
const sha256 = (bytes: Buffer | string) => createHash("sha256").update(bytes).digest("hex");
const marked = (from: number, to: number) => during(from, to).map((reading) => ({ ...reading, sensor }));

/** Changes `sensor` where the file has it in plain, which DuckDB won't notice. As with a failing disk, no time changes. */
function flipBit(path: string): void {
  const { atime, mtime } = statSync(path);
  const bytes = readFileSync(path);
  const at = bytes.includes(sensor) ? bytes.indexOf(sensor) : bytes.length >> 1;
  bytes.writeUInt8(bytes.readUInt8(at) ^ 1, at);
  writeFileSync(path, bytes);
  utimesSync(path, atime, mtime);
}

function damageCopies(deployment: Deployment): void {
  const copies = deployment.files("cache/objects");
  expect(copies).not.toEqual([]);
  copies.forEach(flipBit);
}

async function archived(segmentCount: number, jobs = [hourly()]) {
  const deployment = new Deployment();
  const app = await deployment.open({ jobs });
  for (let at = 0; at < segmentCount; at++) {
    await app.append("readings", marked(at, at + 1));
    await app.run({ once: true });
    await app.archive({ trim: true });
  }
  return { deployment, app };
}

test.each([true, false])("a new process fetches a damaged copy again (its CRC was noted: %s)", async (isNoted) => {
  const { deployment, app } = await archived(1);
  await app.query("readings");
  await deployment.closeAll();
  if (!isNoted) for (const note of deployment.files("cache/checksums")) rmSync(note);
  damageCopies(deployment);
  expect(await (await deployment.open({ jobs: [hourly()] })).query("readings")).toMatchObject(marked(0, 1));
  const copies = deployment.files("cache/objects");
  expect(copies.map((path) => sha256(readFileSync(path)))).toEqual(copies.map((path) => basename(path)));
});

test("a compaction writes nothing from copies that were damaged after this process checked them", async () => {
  const { deployment, app } = await archived(8);
  await app.query("readings");
  damageCopies(deployment);
  await live(app, () => eventually(() => segments(app)).toMatchObject([{ rows: 32 }]));
  deployment.remove("cache");
  expect(await app.query("readings")).toMatchObject(marked(0, 8));
});

test("a damaged copy of a result file changes neither a query nor a re-run", async () => {
  const deployment = new Deployment();
  const app = await deployment.open({ jobs: [job("copies", readings())] });
  const noisy = during(0, 4, 1500).map((reading, n) => ({ ...reading, sensor: n === 0 ? sensor : sha256(`${n}`) }));
  await app.append("readings", noisy);
  await app.run({ once: true });
  const rows = await app.query("copies");
  damageCopies(deployment);
  expect(await app.query("copies")).toEqual(rows);
  damageCopies(deployment);
  expect(await app.rerun("copies")).toMatchObject({ added: 0, changed: 0, removed: 0 });
});

test("a damaged copy of a raw sibling is not what gets decoded again", async () => {
  const deployment = new Deployment();
  const narrow = stream("readings", { columns: { at: t.timestamp() }, time: "at" });
  const before = await deployment.open({ streams: [narrow] });
  const lines = [...marked(0, 1).map((reading) => JSON.stringify(reading)), "not JSON"];
  writeFileSync(`${deployment.root}/old.jsonl`, lines.join("\n"));
  await before.ingest("readings", `${deployment.root}/old.jsonl`, { archive: true });
  await before.rejects("readings");
  expect(deployment.files("cache/objects")).toHaveLength(2);
  damageCopies(deployment);
  const columns = { at: t.timestamp(), sensor: t.string().nullable(), value: t.int().nullable() };
  const after = await deployment.open({ streams: [stream("readings", { columns, time: "at" })] });
  await after.run({ once: true });
  expect(await after.query("readings")).toMatchObject(marked(0, 1));
});

test("verify neither reads the cache nor leaves files in it", async () => {
  const { deployment, app } = await archived(1, [job("copies", readings())]);
  await app.query("readings");
  damageCopies(deployment);
  const contents = () => deployment.files("cache").map((path) => [path, sha256(readFileSync(path))]);
  const damaged = contents();
  expect(await app.verify()).toMatchObject({ ok: true, jobs: [{ rows: 4 }] });
  expect(contents()).toEqual(damaged);
});

test("a damaged file in the catalog is refused, and a repair computes it again", async () => {
  const { deployment, app } = await archived(1);
  const rows = await app.query("hourly");
  await new Catalog(await deployment.connect(sqlite()), () => "").commit((draft) => {
    for (const { file, ...layer } of draft.all("changelog", "hourly")) {
      if ("base64" in file)
        draft.put("changelog", layer.id, { ...layer, file: { ...file, base64: `Z${file.base64.slice(1)}` } }, "hourly");
    }
  });
  await expect(app.query("hourly")).rejects.toThrow(/doesn't match its hash.*verify --repair/);
  expect(await app.verify({ repair: true })).toMatchObject({ ok: true });
  expect(await app.query("hourly")).toEqual(rows);
});

async function cacheWithObject() {
  const deployment = new Deployment();
  const store = await deployment.connect(folder());
  const files = new FileCache(`${deployment.directory}/cache`, store, nodeHost, 1 << 20);
  onTestFinished(() => files.close());
  writeFileSync(`${deployment.root}/object`, sensor);
  await store.put("object", `${deployment.root}/object`);
  const described = { hash: sha256(sensor), bytes: sensor.length };
  const stored = { ...described, key: "object", stamp: 0 };
  return { deployment, files, stored, inline: { ...described, base64: Buffer.from(sensor).toString("base64") } };
}

test.each(["stored", "inline"] as const)("a copy that another task is using is checked too (%s)", async (kind) => {
  const { files, deployment, [kind]: file } = await cacheWithObject();
  flipBit(await files.acquire(file));
  expect(readFileSync(await files.acquire(file), "utf8")).toBe(sensor);
  files.release(file);
  files.release(file);
  expect(deployment.files("cache/work")).toEqual([]);
});

test("a damaged note of a CRC costs no download", async () => {
  const { files, deployment, stored } = await cacheWithObject();
  await files.acquire(stored);
  files.release(stored);
  expect(deployment.files("cache/checksums").map(flipBit)).toHaveLength(1);
  deployment.remove("store");
  expect(readFileSync(await files.acquire(stored), "utf8")).toBe(sensor);
});
