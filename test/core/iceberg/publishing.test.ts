import { cpSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { defineConfig, job, stream, t, table } from "continuum-pipeline";
import { VirtualClock } from "continuum-pipeline/testing";
import { expect, test, vi } from "vitest";
import { ContinuumError } from "../../../core/base/errors.ts";
import { config as firstRelease } from "../../fixtures/format-1/project.ts";
import { Deployment } from "../deployment.ts";
import { findValue } from "../find-value.ts";
import { testProject } from "../project.ts";
import { during, hour, hourly, readings } from "../readings.ts";
import { setLimits } from "../set-limits.ts";
import { readPlainly } from "./plain-reader.ts";
import { expectToEqualQuery, objectsIn, published } from "./published.ts";

const minuteMs = 60_000;
const late = { sensor: "late", value: 100, at: hour(0.5) };

async function afterThreeHours(options = {}) {
  const project = await testProject({ jobs: [hourly()], iceberg: true, ...options });
  await project.app.append("readings", during(0, 3));
  await project.run();
  return project;
}

test("a stream's table is its segments, and each table says how far it is complete", async () => {
  const project = await afterThreeHours();
  const { app } = project;
  await expectToEqualQuery(app, "readings", "hourly");
  const { files, iceberg } = await app.catalog("readings", { files: true });
  expect((await published(app, "readings")).dataFiles).toEqual(files.map(({ path }) => path));
  expect(objectsIn(project, "iceberg/streams").filter((path) => path.endsWith(".parquet"))).toEqual([]);
  expect(iceberg).toMatchObject({ table: "streams.readings", completeTo: hour(2.75).toISOString() });

  const { summary, rows } = await published(app, "hourly");
  expect(summary).toMatchObject({ "continuum.complete-to": hour(2).toISOString(), "continuum.time-column": "_time" });
  expect(JSON.parse(summary["continuum.incomplete"])).toMatchObject([
    { from: hour(2).toISOString(), status: "provisional" },
  ]);
  const complete = (await app.query("hourly")).filter(({ _status }) => _status === "complete");
  const told = rows.filter(({ _time }) => _time < summary["continuum.complete-to"]);
  expect(told.map(({ _id }) => _id)).toEqual(complete.map(({ _id }) => _id));
});

test("a live run publishes by itself, and records that only the log has keep their times from being complete", async () => {
  const project = await afterThreeHours({ iceberg: { every: "20ms" } });
  const { app } = project;
  await project.live(async () => {
    await app.append("readings", [late]);
    await vi.waitFor(async () => {
      expect((await published(app, "hourly")).rows).toContainEqual(expect.objectContaining({ readings: 5 }));
      expect((await app.catalog("readings")).iceberg.completeTo).toBe(late.at.toISOString());
    }, 20_000);
    expect((await published(app, "readings")).rows).toHaveLength(12);
    await app.archive();
    await vi.waitFor(() => expectToEqualQuery(app, "readings", "hourly"), 20_000);
  });
  expect((await app.catalog("readings")).iceberg.completeTo).toBe(hour(2.75).toISOString());
  expect(project.warnings).toEqual([]);
});

test("a late record costs one position delete and one new row, and a run with nothing new writes nothing", async () => {
  const project = await afterThreeHours();
  const { app } = project;
  const first = await published(app, "hourly");
  await app.append("readings", [late]);
  await project.run();
  await expectToEqualQuery(app, "readings", "hourly");
  const second = await published(app, "hourly");
  expect(second.dataFiles).toEqual(expect.arrayContaining(first.dataFiles));
  expect(second.summary).toMatchObject({ operation: "overwrite", "total-records": "4", "total-position-deletes": "1" });
  expect((await published(app, "hourly", first.metadata["current-snapshot-id"])).rows).toEqual(first.rows);

  const objects = objectsIn(project, "iceberg");
  await project.run();
  expect(objectsIn(project, "iceberg")).toEqual(objects);
});

test("a publication reads and writes the manifests of what changed, and none for the rest of history", async () => {
  setLimits({ manifestFilesMax: 4, compactionFanIn: 1000, layerRowsMax: 1, pageEntriesMax: 2, recentEntriesKept: 0 });
  const fetched: string[] = [];
  const store = (real) => ({ get: (key, ...rest) => fetched.push(key) && real.get(key, ...rest) });
  const project = await testProject({ jobs: [hourly()], iceberg: true, faults: { store } });
  for (let from = 0; from < 12; from++) {
    await project.app.append("readings", during(from, from + 1));
    await project.run();
  }
  const before = await Promise.all(["readings", "hourly"].map((name) => published(project.app, name)));

  await project.reopen({ loseCache: true });
  fetched.length = 0;
  await project.app.append("readings", [{ ...late, at: hour(5.5) }]);
  await project.run();
  const groupsRead = fetched.filter((key) => key.endsWith(".files.json"));
  expect(groupsRead.length).toBeLessThanOrEqual(3);
  expect(fetched.filter((key) => key.startsWith("iceberg/") && key.endsWith(".parquet"))).toHaveLength(1);
  for (const [at, name] of ["readings", "hourly"].entries()) {
    const { manifests } = await published(project.app, name);
    expect(before[at].manifests.length).toBeGreaterThan(2);
    expect(before[at].manifests.filter((path) => !manifests.includes(path)).length).toBeLessThanOrEqual(at + 1);
  }
  await expectToEqualQuery(project.app, "readings", "hourly");
});

test("a replaced segment stays for as long as a snapshot has it, and then all that no snapshot needs is swept", async () => {
  setLimits({ compactionFanIn: 2 });
  const project = await afterThreeHours({ iceberg: { keep: "30m" } });
  const { app, clock } = project;
  const first = await published(app, "readings");
  await app.append("readings", during(3, 6));
  await project.run();
  const second = await published(app, "readings");
  expect(second.dataFiles).not.toContain(first.dataFiles[0]);
  expect(second.summary).toMatchObject({ "added-records": "24", "deleted-records": "12", "total-records": "24" });

  clock.skip(20 * minuteMs);
  await project.run();
  expect((await published(app, "readings", first.metadata["current-snapshot-id"])).rows).toEqual(first.rows);

  for (const minutes of [20, 11]) {
    clock.skip(minutes * minuteMs);
    await project.run();
  }
  expect(existsSync(first.dataFiles[0])).toBe(false);
  await expectToEqualQuery(app, "readings", "hourly");
  const { metadata, paths } = await published(app, "hourly");
  expect(metadata.snapshots).toHaveLength(1);
  const stored = objectsIn(project, "iceberg/jobs");
  expect(stored.filter((path) => !path.endsWith(".json"))).toEqual(paths.toSorted());
  // The metadata file that the current snapshot was published in stays beside the one that expired the others.
  expect(stored.filter((path) => path.endsWith(".metadata.json"))).toHaveLength(2);
});

test("the current snapshot stays readable however long nothing publishes another", async () => {
  setLimits({ compactionFanIn: 2 });
  const project = await afterThreeHours();
  const first = await published(project.app, "readings");
  const noIceberg = (real) => ({
    put: (key, file) => (key.startsWith("iceberg/") ? Promise.reject(new Error("It is full.")) : real.put(key, file)),
  });
  const failing = await project.another({ faults: { store: noIceberg } });
  await failing.append("readings", during(3, 6));
  await expect(failing.run({ once: true })).rejects.toThrow("It is full.");
  project.clock.skip(24 * 60 * minuteMs);
  const other = await project.another({
    jobs: [],
    streams: [stream("other", { columns: { at: t.timestamp() }, time: "at" })],
  });
  await other.run({ once: true });
  expect((await published(project.app, "readings")).rows).toEqual(first.rows);
  await project.run();
  await expectToEqualQuery(project.app, "readings", "hourly");
});

test("a commit that lands and reports failure loses none of the table's files", async () => {
  let faults = 0;
  const catalog = (real) => ({
    async commit(since, decide, above) {
      let isPublication = false;
      const watched = (changes, stamp) => {
        const entries = decide(changes, stamp);
        isPublication = entries.some(({ collection }) => collection === "icebergTable");
        return entries;
      };
      await real.commit(since, watched, above);
      if (isPublication && ++faults <= 2) throw new ContinuumError("unavailable", { problem: "Cut off.", remedy: "" });
    },
  });
  const project = await afterThreeHours({ faults: { catalog } });
  expect(faults).toBe(2);
  await project.app.append("readings", during(3, 4));
  for (let turn = 0; turn < 3; turn++) {
    await project.run();
    project.clock.skip(70 * minuteMs);
  }
  await expectToEqualQuery(project.app, "readings", "hourly");
});

test("expired records and results leave the tables, which say from when they are kept", async () => {
  const project = await afterThreeHours({ jobs: [hourly(readings({ archive: { keep: "1d" } }), { keep: "1d" })] });
  await project.app.append("readings", during(100, 103));
  await project.run();
  await expectToEqualQuery(project.app, "readings", "hourly");
  const { rows, summary } = await published(project.app, "hourly");
  expect(rows).toHaveLength(3);
  expect((await published(project.app, "readings")).rows).toHaveLength(12);
  expect(summary).toMatchObject({
    "continuum.kept-from": hour(78).toISOString(),
    "continuum.complete-to": hour(102).toISOString(),
  });
  expect(JSON.parse(summary["continuum.incomplete"])[0]).toMatchObject({ to: hour(78).toISOString(), status: "gap" });
});

test("a column keeps its id while it is dropped, and gets a new one with a new type", async () => {
  const shaped = (more: object) => {
    const events = stream("events", { columns: { at: t.timestamp(), ...more }, time: "at" });
    return { jobs: [job("copy", events)] };
  };
  const detail = t.struct({ a: t.int() });
  const project = await testProject({ ...shaped({ n: t.int(), detail }), iceberg: true });
  await project.log.append("events", [
    [{ value: JSON.stringify({ at: hour(0), n: 7, detail: { a: 1, b: "x" }, extra: 0.5 }) }],
  ]);
  const idsAfter = async (more: object) => {
    const app = await project.another(shaped(more));
    await app.run({ once: true });
    await expectToEqualQuery(app, "events", "copy");
    const { metadata } = await published(app, "events");
    const ids = metadata.schemas.at(-1).fields.map(({ name, id }) => [name, id]);
    return { ...Object.fromEntries(ids), snapshots: metadata.snapshots.length };
  };
  const first = await idsAfter({ n: t.int(), detail });
  const wider = { detail: t.struct({ a: t.int(), b: t.string() }), extra: t.float() };
  expect(await idsAfter(wider)).toMatchObject({ at: first.at, detail: first.detail, snapshots: 2 });
  expect(await idsAfter({ ...wider, n: t.int() })).toMatchObject({ n: first.n, snapshots: 3 });
  const retyped = await idsAfter({ n: t.float() });
  expect(retyped).toMatchObject({ at: first.at, snapshots: 1 });
  expect(retyped.n).toBeGreaterThan(first._offset);

  // DuckDB ignores case in the mapping, and would give null for the new name if the old one were still there.
  await idsAfter({ N: t.float().nullable() });
  const { properties } = (await published(project.app, "events")).metadata;
  expect(properties["schema.name-mapping.default"].match(/"n"/gi)).toEqual(['"N"']);
});

test("a table's rows follow its versions, whatever its key and its columns are called", async () => {
  const key = { "it's": t.decimal(6, 2), day: t.timestamp() };
  const values = {
    rowid: t.float(),
    p: t.struct({ q: t.int() }),
    "p, q": t.string(),
    file_index: t.string().nullable(),
    file_row_number: t.int(),
    at: t.timestamp(),
  };
  const rates = table("rates", {
    columns: { ...key, ...values },
    key: ["it's", "day"],
    time: "at",
    deleted: (rate) => rate.file_row_number.lt(0),
  });
  const version = (n: number, hours: number, file_row_number: number) => ({
    "it's": `${n - 5}.50`,
    day: hour(24 * (n % 2)),
    rowid: hours / 3,
    p: { q: 100 },
    "p, q": `${n}`,
    file_index: n % 3 === 0 ? null : "x".repeat(10 * n),
    file_row_number,
    at: hour(hours),
  });
  const project = await testProject({ streams: [rates], iceberg: true });
  const rounds = [
    Array.from({ length: 10 }, (_, n) => version(n, 5, n)),
    [version(1, 6, 100), version(2, 7, -1)],
    // Both are late: the first replaces nothing, and the second must not bring its row back.
    [version(3, 4, 300), version(2, 6, 200)],
    [version(2, 8, 201), version(4, 8, -1), version(5, 8, -1)],
  ];
  for (const versions of rounds) {
    await project.app.append(rates, versions);
    await project.run();
    await expectToEqualQuery(project.app, "rates");
  }
  const { rows } = await published(project.app, "rates");
  expect(rows.map((row) => row.file_row_number).sort()).toEqual([0, 100, 201, 3, 6, 7, 8, 9]);
});

test("an erasure leaves the value in no snapshot, data file or manifest", async () => {
  const secret = "zz-someone@example.com";
  const source = readings();
  const project = await testProject({ jobs: [job("copy", source), hourly(source)], iceberg: true });
  const { app } = project;
  await app.append("readings", [...during(0, 3), { ...late, sensor: secret }]);
  await project.run();
  await app.append("readings", during(3, 4));
  await project.run();
  expect(await findValue(secret, join(project.directory, "store/iceberg"))).not.toEqual([]);

  await app.erase("readings", { where: { sensor: secret }, yes: true });
  expect(await findValue(secret, project.directory)).toEqual([]);
  await expectToEqualQuery(app, "readings", "copy", "hourly");
  for (const name of ["readings", "copy"]) {
    const { metadata, paths } = await published(app, name);
    expect(metadata.snapshots).toHaveLength(1);
    // Manifests are compressed, so the search above can't see into them.
    const manifests = objectsIn(project, "iceberg").filter(
      (path) => path.includes(`/${name}/`) && path.endsWith(".avro"),
    );
    expect(paths).toEqual(expect.arrayContaining(manifests));
  }
});

test("an erasure reaches the older snapshots of a job that has since been changed to read another stream", async () => {
  const secret = "zz-someone@example.com";
  const source = readings();
  const project = await testProject({ jobs: [job("copy", source)], iceberg: true });
  await project.app.append("readings", [{ ...late, sensor: secret }]);
  await project.run();
  const other = stream("other", { columns: { at: t.timestamp() }, time: "at" });
  const app = await project.another({ jobs: [job("copy", other, { onChange: "rebuild" })], streams: [source] });
  await app.run({ once: true });
  await app.erase("readings", { where: { sensor: secret }, yes: true });
  expect(await findValue(secret, join(project.directory, "store/iceberg"))).toEqual([]);
});

test("an erasure by a config without the job or iceberg drops the tables, and the next run publishes them again", async () => {
  const secret = "zz-someone@example.com";
  const source = readings();
  const project = await testProject({ jobs: [job("copy", source)], iceberg: true });
  await project.app.append("readings", [...during(0, 3), { ...late, sensor: secret }]);
  await project.run();
  await (await project.another({ iceberg: false })).erase("readings", { where: { sensor: secret }, yes: true });
  expect(objectsIn(project, "iceberg")).toEqual([]);
  await project.run();
  await expectToEqualQuery(project.app, "readings", "copy");
});

test("turning iceberg off drops the tables, and their files go with the other garbage", async () => {
  const project = await afterThreeHours();
  const app = await project.another({ iceberg: false });
  await app.run({ once: true });
  expect(project.warnings.join()).toContain(
    'Dropped the Iceberg table jobs.hourly, since the config no longer has "iceberg"',
  );
  expect((await app.catalog("readings")).iceberg).toBeUndefined();
  project.clock.skip(11 * minuteMs);
  await app.run({ once: true });
  expect(objectsIn(project, "iceberg")).toEqual([]);
  expect(await app.verify()).toMatchObject({ ok: true });
});

test.each([".state.json", ".files.json", ".parquet"])(
  "a table whose %s is damaged is published anew",
  async (ending) => {
    const project = await afterThreeHours();
    for (const path of objectsIn(project, "iceberg")) if (path.endsWith(ending)) writeFileSync(path, "damaged");
    await project.reopen({ loseCache: true });
    await project.app.append("readings", [late]);
    await project.run();
    await expectToEqualQuery(project.app, "readings", "hourly");
    expect(project.warnings.join()).toContain('Publishing the Iceberg table of "hourly" anew');
  },
);

test("verify finds a lost manifest, and after its repair the next run publishes the table anew", async () => {
  const project = await afterThreeHours();
  const [manifest] = (await published(project.app, "hourly")).manifests;
  rmSync(manifest);
  expect((await project.app.verify()).faults).toMatchObject([
    { source: "hourly", problem: expect.stringContaining(basename(manifest)) },
  ]);
  expect(await project.app.verify({ repair: true })).toMatchObject({ ok: true });
  await project.run();
  await expectToEqualQuery(project.app, "hourly");
});

test("a restored catalog publishes anew, and leaves nothing of the old tables", async () => {
  const project = await afterThreeHours();
  const backup = join(project.root, "backup");
  await project.app.backup(backup);
  const old = objectsIn(project, "iceberg");
  await project.closeAll();
  for (const ending of ["", "-wal", "-shm"])
    rmSync(join(project.directory, `catalog.sqlite${ending}`), { force: true });
  const app = await project.another();
  await app.restore(backup);
  await app.run({ once: true });
  project.clock.skip(11 * minuteMs);
  await app.run({ once: true });
  await expectToEqualQuery(app, "readings", "hourly");
  expect(old.filter(existsSync)).toEqual([]);
});

test("the first release's segments are published as they are, and a project that has been copied names its own files", async () => {
  const open = async (from: string) => {
    const deployment = new Deployment(new VirtualClock("2024-03-01T04:01:00Z"));
    cpSync(from, deployment.directory, { recursive: true });
    const app = await deployment.open({ ...firstRelease, directory: ".continuum", iceberg: true });
    return { deployment, app };
  };
  const { deployment, app } = await open(join(import.meta.dirname, "../../fixtures/format-1/data"));
  const { files } = await app.catalog("payments", { files: true });
  await app.run({ once: true });
  await expectToEqualQuery(app, "payments", "hourly", "balances");
  expect((await published(app, "payments")).dataFiles).toEqual(expect.arrayContaining(files.map(({ path }) => path)));

  await app.close();
  const copy = await open(deployment.directory);
  expect((await copy.app.catalog("payments")).iceberg).toBeUndefined();
  await copy.app.run({ once: true });
  const { paths } = await readPlainly((await copy.app.catalog("hourly")).iceberg.metadataLocation);
  expect(paths.filter((path) => !path.startsWith(copy.deployment.directory))).toEqual([]);
});

test.each([
  [{ every: "0s" }, '"iceberg.every"'],
  [{ evry: "1m" }, "evry"],
  ["yes", "expected true, or options"],
])("iceberg: %j is refused by name", (iceberg, message) => {
  expect(() => defineConfig({ jobs: [hourly()], iceberg })).toThrow(message);
});
