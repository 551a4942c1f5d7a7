import { defineConfig, job, stream, t, table } from "continuum-pipeline";
import { expect, test, vi } from "vitest";
import { testProject } from "../project.ts";
import { during, hour, hourly, readings } from "../readings.ts";
import { setLimits } from "../set-limits.ts";
import { afterThreeHours, expectToEqualQuery, late, objectsIn, published } from "./published.ts";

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

test.each([
  [{ every: "0s" }, '"iceberg.every"'],
  [{ evry: "1m" }, "evry"],
  ["yes", "expected true, or options"],
])("iceberg: %j is refused by name", (iceberg, message) => {
  expect(() => defineConfig({ jobs: [hourly()], iceberg })).toThrow(message);
});
