import { randomBytes } from "node:crypto";
import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { job, max, s3, sql, stream, sum, t, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { freshBucket, freshName, s3Options } from "../../services.ts";
import { pausePoint } from "../counting.ts";
import { Deployment, eventually, segments, totals } from "../deployment.ts";
import { findValue } from "../find-value.ts";
import { during, expectedTotals, hour, hourly, readings } from "../readings.ts";
import { setLimits } from "../set-limits.ts";

const bucket = await freshBucket();
const KiB = 1024;

/** A project on MinIO that notes each download of a segment. Its store passes on the first `passed` arguments of `get`. */
async function onMinio(jobs, { passed = 4, ...config } = {}) {
  const deployment = new Deployment();
  const store = await deployment.connect(s3({ ...s3Options, bucket, prefix: freshName() }));
  const gets = [];
  const hooks = { beforeGet: async (_key) => {} };
  const noting = {
    label: store.label,
    async get(...args) {
      const [key, path] = args;
      if (!key.includes("/segments/")) return store.get(...args);
      await hooks.beforeGet(key);
      const found = await store.get(...args.slice(0, passed));
      gets.push({ key, bytes: found ? statSync(path).size : 0 });
      return found;
    },
    ...Object.fromEntries(["put", "delete", "list", "locate"].map((name) => [name, store[name].bind(store)])),
    close: async () => {},
  };
  const open = () => deployment.open({ jobs, store: { kind: "store", connect: async () => noting }, ...config });
  const app = await open();
  const emptyCache = () => {
    rmSync(join(deployment.directory, "cache"), { recursive: true, force: true });
    gets.length = 0;
  };
  const filesOf = async () =>
    (await segments(app)).map((file) => ({ ...file, key: file.path.replace(/.*(?=streams\/)/, "") }));
  return { deployment, app, open, store, gets, hooks, emptyCache, filesOf };
}

const bytesOf = (gets) => gets.reduce((all, { bytes }) => all + bytes, 0);
const unchanged = { added: 0, changed: 0, removed: 0 };

const wide = stream("readings", {
  columns: {
    sensor: t.string(),
    photo: t.string(),
    // Its name is also the path of the field below.
    "place, floor": t.string(),
    place: t.struct({ floor: t.int(), tags: t.list(t.string()) }),
    value: t.int(),
    at: t.timestamp(),
  },
  time: "at",
  lateness: "0s",
  archive: { raw: false },
});
const byHour = wide.window(tumbling("1h"));
const narrow = job(
  "narrow",
  byHour.groupBy("sensor").aggregate((row) => ({ total: sum(row.value), floor: max(row.place.floor) })),
);
const photos = job(
  "photos",
  byHour.aggregate((row) => ({ length: sum(row.photo.length()) })),
);
const sensor = "Qz7#north";

/** One segment, nearly all of which is a column that `narrow` doesn't read. A small one needs lower limits. */
async function wideProject({ isLarge = false, ...options } = {}, jobs = [narrow, photos]) {
  if (!isLarge) setLimits({ requestCostBytes: 64 * KiB, directoryGroupBytesMin: 128 * KiB });
  const project = await onMinio(jobs, options);
  const rows = during(0, 2, isLarge ? 1500 : 200).map((reading, n) => ({
    ...reading,
    sensor: n === 1 ? "erased one" : sensor,
    photo: randomBytes(isLarge ? 3300 : 900).toString("base64"),
    "place, floor": "x",
    place: { floor: n, tags: [] },
  }));
  await project.app.append("readings", rows);
  await project.app.run({ once: true });
  await project.app.archive({ trim: true });
  const [segment] = await project.filesOf();
  project.emptyCache();
  return { ...project, segment };
}

function flipBit(path, at = readFileSync(path).indexOf(sensor)) {
  const bytes = readFileSync(path);
  bytes.writeUInt8(bytes.at(at) ^ 1, at < 0 ? bytes.length + at : at);
  writeFileSync(path, bytes);
}

test("a cold re-run fetches only the columns that it reads, and keeps them", async () => {
  const { app, gets, segment, deployment } = await wideProject();
  expect(await app.rerun(narrow)).toMatchObject(unchanged);
  // The tail, and the columns on each side of the photos.
  expect(gets).toHaveLength(3);
  expect(bytesOf(gets)).toBeLessThan(segment.bytes / 30);
  const [copy] = deployment.files("cache/objects");
  expect(statSync(copy).blocks * 512).toBeLessThan(segment.bytes / 10);

  gets.length = 0;
  expect(await app.rerun(narrow)).toMatchObject(unchanged);
  expect(gets).toEqual([]);
  // Neither another job nor a query is given the copy that lacks its columns.
  expect(await app.rerun(photos)).toMatchObject(unchanged);
  expect((await app.query("readings")).map(({ photo }) => photo.length)).toEqual(Array(400).fill(1200));
  expect(gets.slice(1)).toEqual([{ key: segment.key, bytes: segment.bytes }]);
  expect(await app.verify()).toMatchObject({ ok: true });
});

test("that holds for a segment of several row groups, and after a restore and an erasure", async () => {
  const project = await wideProject({ isLarge: true }, [narrow]);
  const { deployment, gets, segment, emptyCache } = project;
  const backup = join(deployment.root, "backup");
  await project.app.backup(backup);
  await project.app.close();
  deployment.remove("catalog");
  const app = await project.open();
  await app.restore(backup);
  const expectFewBytes = async () => {
    emptyCache();
    expect(await app.rerun(narrow)).toMatchObject(unchanged);
    // The tail takes a request, and the end of each of the four groups shares one with the start of the next. If DuckDB
    // has left a group with under 1 MiB of photos, they are downloaded to save another.
    expect([5, 6]).toContain(gets.length);
    expect(bytesOf(gets)).toBeLessThan(segment.bytes / 200 + (6 - gets.length) * 1024 * KiB);
  };
  await expectFewBytes();
  const cache = join(deployment.directory, "cache");
  expect(await findValue("erased one", cache)).not.toEqual([]);
  await app.erase("readings", { where: { sensor: "erased one" }, yes: true });
  expect(await findValue("erased one", cache)).toEqual([]);
  await expectFewBytes();
});

test("a cold SQL query fetches only the columns that it reads, however it names them", async () => {
  const { app, gets, segment } = await wideProject({}, [narrow]);
  expect((await app.sql("select sum(value) as n, max(place.floor) as top from readings")).rows).toEqual([
    { n: 800, top: 399 },
  ]);
  expect(gets).toHaveLength(2);
  expect(bytesOf(gets)).toBeLessThan(segment.bytes / 30);
  const everyPhoto = [
    "select count(distinct #2) as n from readings",
    "select count(distinct r.photo) as n from (select readings as r from readings)",
    "select count(distinct columns('^ph')) as n from readings",
    "select count(*) as n from (select distinct * from (select photo, sensor from readings))",
    "select count(*) as n from readings a join readings b using (photo)",
    "with r(a, b) as materialized (from readings) select count(b) as n from r",
  ];
  for (const query of everyPhoto) expect((await app.sql(query)).rows, query).toEqual([{ n: 400 }]);
});

test.each([
  ["no ranged reads", 2, 1],
  ["reads only to an object's end", 3, 2],
])("a store with %s gives an object once", async (_, passed, requests) => {
  const { app, gets, segment } = await wideProject({ passed });
  expect(await app.rerun(narrow)).toMatchObject(unchanged);
  expect(await app.rerun(narrow)).toMatchObject(unchanged);
  expect(gets).toHaveLength(requests);
  expect(bytesOf(gets)).toBeLessThan(segment.bytes * 1.02);
});

test("a damaged copy, of some columns or of all, is fetched again", async () => {
  const { app, gets, deployment, emptyCache } = await wideProject();
  for (const fill of [() => app.rerun(narrow), () => app.query("readings")]) {
    for (const at of [undefined, -20]) {
      emptyCache();
      await fill();
      for (const copy of deployment.files("cache/objects")) flipBit(copy, at);
      gets.length = 0;
      expect(await app.rerun(narrow)).toMatchObject(unchanged);
      expect(gets).toHaveLength(3);
    }
  }
});

test("an object that is damaged in a column that is read, in its tail, or by a cut, is never read", async () => {
  const { app, store, segment, deployment, emptyCache } = await wideProject();
  const path = join(deployment.root, "object");
  await store.get(segment.key, path);
  const whole = readFileSync(path);
  const cut = () => writeFileSync(path, whole.subarray(0, 1000));
  for (const damage of [() => flipBit(path), () => flipBit(path, -20), cut]) {
    writeFileSync(path, whole);
    damage();
    await store.put(segment.key, path);
    emptyCache();
    await expect(app.rerun(narrow)).rejects.toMatchObject({ kind: "damaged" });
    expect(deployment.files("cache/objects")).toEqual([]);
  }
});

test("damage to a column that no job reads is still found by verify", async () => {
  const { app, store, segment, deployment } = await wideProject({}, [narrow]);
  const path = join(deployment.root, "object");
  await store.get(segment.key, path);
  flipBit(path, segment.bytes >> 1);
  await store.put(segment.key, path);
  expect(await app.rerun(narrow)).toMatchObject(unchanged);
  expect(await app.verify()).toMatchObject({ ok: false });
});

test("a reject shows the columns that its job doesn't read, and a template can name them", async () => {
  const failing = job(
    "failing",
    wide.select((row) => ({ big: row.value.mul(2 ** 51) })),
  );
  const named = job(
    "named",
    wide.select(() => ({ length: sql`length(photo)`.as(t.int()) })),
  );
  const { app } = await wideProject({}, [failing, named]);
  await app.rerun(failing);
  await app.rerun(named);
  const { rejects } = await app.rejects("failing", { limit: 1 });
  expect(rejects[0].record.photo).toHaveLength(1200);
  expect(await app.query("named", { limit: 1 })).toMatchObject([{ length: 1200 }]);
});

/** Eight segments of an hour each, which a cold re-run takes in four chunks, the newest first. */
async function longProject(jobs, config = {}) {
  setLimits({ transfersAtOnceMax: 2, rerunChunkRowsMin: 1, compactionFanIn: 100 });
  const project = await onMinio(jobs, config);
  for (let at = 0; at < 8; at++) {
    await project.app.append(
      "readings",
      during(at, at + 1).map((reading) => ({ ...reading, sensor: `s${at}` })),
    );
    await project.app.run({ once: true });
    await project.app.archive({ trim: true });
  }
  const keys = (await project.filesOf()).map(({ key }) => key);
  project.emptyCache();
  return { ...project, keys, hoursFetched: () => project.gets.map(({ key }) => keys.indexOf(key)).sort() };
}

test("a cold re-run fetches one chunk ahead, and each segment in its range once", async () => {
  const { app, hooks, keys, gets, hoursFetched, emptyCache } = await longProject([hourly()]);
  // The first chunk can't begin while one of its segments is held back.
  const held = pausePoint();
  hooks.beforeGet = (key) => (key === keys[7] ? held.pass() : undefined);
  let reports = 0;
  const rerun = app.rerun("hourly", { onProgress: () => reports++ });
  await eventually(hoursFetched).toEqual([4, 5, 6]).finally(held.release);
  expect(await rerun).toMatchObject(unchanged);
  expect(hoursFetched()).toEqual([0, 1, 2, 3, 4, 5, 6, 7]);
  expect(await totals(app)).toEqual(expectedTotals(during(0, 8)));
  expect(reports).toBe(5);

  // With nothing to download, it is one chunk.
  gets.length = reports = 0;
  await app.rerun("hourly", { onProgress: () => reports++ });
  expect({ gets, reports }).toEqual({ gets: [], reports: 2 });

  emptyCache();
  expect(await app.rerun("hourly", { from: hour(1), to: hour(7) })).toMatchObject(unchanged);
  expect(hoursFetched()).toEqual([1, 2, 3, 4, 5, 6]);
});

test("it fetches ahead no segment that the job's keys rule out, and outlasts a download that fails", async () => {
  const some = readings().where((reading) => reading.sensor.isIn(["s0", "s2", "s5", "s7"]));
  const { app, hooks, keys, hoursFetched } = await longProject([hourly(some)]);
  const failing = new Set([keys[2]]);
  hooks.beforeGet = async (key) => {
    if (failing.delete(key)) throw new Error("The line dropped.");
  };
  expect(await app.rerun("hourly")).toMatchObject(unchanged);
  expect(failing).toEqual(new Set());
  expect(hoursFetched()).toEqual([0, 2, 5, 7]);
});

test("it fetches ahead no more than the cache's size, and leaves no copy in use", async () => {
  const { app, hoursFetched, deployment } = await longProject([hourly()], { cache: "1KiB" });
  const seen = [];
  await app.rerun("hourly", { onProgress: () => seen.push(hoursFetched().join("")) });
  expect(seen).toEqual(["", "67", "4567", "234567", "01234567"]);
  expect(deployment.files("cache/work")).toEqual([]);
});
