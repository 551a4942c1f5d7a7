import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { embeddedLog, sqlite, stream, t } from "continuum-pipeline";
import { VirtualClock } from "continuum-pipeline/testing";
import { expect, test } from "vitest";
import { Catalog } from "../../../core/catalog/catalog.ts";
import { updateStream } from "../catalog/update-stream.ts";
import { Deployment, eventually, live, segments, streamStatus, totals } from "../deployment.ts";
import { during, expectedTotals, hour, hourly, type Reading, readings } from "../readings.ts";

const year = 365 * 24;
const log = embeddedLog({ partitions: 1 });
const fiveDays = during(0, 120, 1);
const [nextDay, jumped] = [during(120, 144, 1), during(2 * year, 2 * year + 12, 1)];
const outlier = { sensor: "typo", value: 1, at: hour(2 * year) };
const year9999 = { ...outlier, at: new Date("9999-01-01T00:00:00Z") };
const kept = (archive = {}) => readings({ archive: { keep: "400d", segmentAge: "0s", ...archive } });

/** A project whose clock is past every outlier but that of 9999, and ways to give it records and catch up. */
async function project(config = { jobs: [hourly(kept(), { keep: "90d" })] }) {
  const clock = new VirtualClock(hour(3 * year));
  const deployment = new Deployment(clock);
  const app = await deployment.open({ log, ...config });
  let files = 0;
  const load = async (rows: readonly Reading[], way = "append") => {
    const file = join(deployment.root, `${++files}.jsonl`);
    writeFileSync(file, rows.map((row) => JSON.stringify(row)).join("\n"));
    if (way === "append") await app.append("readings", rows);
    else await app.ingest("readings", [file], { archive: way === "ingest --archive" });
    await app.run({ once: true });
  };
  const expiries = () => deployment.logged.filter((line) => line.includes("Expired"));
  return { clock, deployment, app, load, expiries };
}

test.each([
  ["append", [outlier], 'offset 120 of "readings", partition 0,'],
  ["ingest", nextDay.toSpliced(3, 0, outlier), 'offset 123 of "readings", partition 0,'],
  ["ingest --archive", [...nextDay, outlier], 'Record 25 of this import into "readings"'],
])("an outlier by %s expires nothing and is named, and a confirmed jump expires", async (way, rows, place) => {
  const { deployment, app, load, expiries } = await project();
  const all = [...fiveDays, ...rows, ...during(144, 147, 1)];
  await load(fiveDays, way);
  await load(rows, way);
  await load(during(144, 147, 1), way);
  expect(await totals(app)).toEqual(expectedTotals(all));
  expect(await app.query("readings")).toHaveLength(all.length);
  expect(deployment.complaints).toEqual([expect.stringContaining(`${place} is dated 2026-03-01T00:00:00.000Z`)]);
  expect(expiries()).toEqual([]);

  await load(jumped, way);
  expect(await totals(app)).toEqual(expectedTotals([outlier, ...jumped]));
  expect(await app.query("readings")).toHaveLength(1 + jumped.length);
  expect(expiries()).toEqual(
    expect.arrayContaining([
      expect.stringContaining(`Expired ${all.length - 1} rows of "hourly" from 2024-03-01T00:00:00.000Z to 2025-12-01`),
      expect.stringMatching(/Expired 12\d records of "readings" from 2024-03-01T00:00:00.000Z to 2024-03-0/),
    ]),
  );
});

test("outliers in one of a job's streams expire none of its results in a live run", async () => {
  const source = kept();
  const other = stream("other", { columns: { sensor: t.string(), value: t.int(), at: t.timestamp() }, time: "at" });
  const { clock, app, expiries } = await project({ jobs: [hourly(source.union(other), { keep: "90d" })] });
  const all: Reading[] = [];
  await live(app, async () => {
    for (const [name, rows] of [
      ["readings", fiveDays],
      ["other", [outlier, outlier, outlier]],
      ["readings", nextDay],
    ]) {
      await app.append(name, rows);
      all.push(...rows);
      await eventually(() => {
        clock.advance("5s");
        return totals(app);
      }).toEqual(expectedTotals(all));
    }
  });
  expect(expiries()).toEqual([]);
});

test("a catalog of an earlier release stops expiring by the outlier that is its newest record", async () => {
  const { deployment, app, load } = await project();
  await load([...fiveDays, outlier]);
  await new Catalog(await deployment.connect(sqlite()), () => "").commit((draft) => {
    updateStream(draft, "readings", () => ({ progression: undefined }));
    draft.put("job", "hourly", { ...draft.get("job", "hourly"), keptFrom: hour(2 * year - 90 * 24).getTime() });
  });
  await load(during(120, 121, 1));
  expect(await totals(app)).toEqual(expectedTotals([...during(0, 121, 1), outlier]));
  expect(await app.query("readings")).toHaveLength(122);
});

test("an outlier makes skipOlderThan skip nothing", async () => {
  const { app, load } = await project({ jobs: [hourly(readings({ recovery: { skipOlderThan: "30d" } }))] });
  await load([...fiveDays, outlier]);
  await load(nextDay);
  expect(await streamStatus(app)).toMatchObject({ accepted: 145, holes: [] });
});

test.each([true, false])("a record of 9999 keeps no other past archive.keep (raw: %s)", async (raw) => {
  const { clock, deployment, app, load } = await project({ jobs: [hourly(kept({ raw }))] });
  const values = [...fiveDays.toSpliced(50, 0, year9999).map((row) => JSON.stringify(row)), "{bad", null];
  await (await deployment.connect(log)).append("readings", [values.map((value) => ({ value }))]);
  await app.run({ once: true });
  await load(jumped);
  expect((await app.query("readings")).map(({ at }) => at)).toEqual([...jumped, year9999].map(({ at }) => at));
  expect(await totals(app)).toEqual(expectedTotals([...fiveDays, ...jumped, year9999]));
  expect((await app.rejects("readings")).total).toBe(1);

  clock.advance("401d");
  await app.run({ once: true });
  expect(await streamStatus(app)).toMatchObject({ accepted: 133, rejected: 1, tombstones: 1 });
  expect((await app.verify()).faults).toEqual([]);
  expect((await app.readAll()).holes[0]).toMatchObject({ kind: "expired", fromOffset: "0", toOffset: "50" });
  clock.advance("11m");
  await app.run({ once: true });
  const stored = deployment.files("store/streams");
  expect(await offsetsIn(stored)).toEqual([50, ...jumped.map((_, at) => 123 + at)]);
});

/** Every offset that any of some Parquet files has. */
async function offsetsIn(paths: readonly string[]): Promise<number[]> {
  const instance = await DuckDBInstance.create();
  const connection = await instance.connect();
  const files = paths.map((path) => `'${path}'`);
  const found = await connection.run(
    `SELECT DISTINCT _offset::INTEGER FROM read_parquet([${files}], union_by_name = true) ORDER BY 1`,
  );
  const offsets = (await found.getRows()).flat() as number[];
  connection.closeSync();
  instance.closeSync();
  return offsets;
}

test("a segment that spans far more than archive.keep loses its old records, in whatever order they lie", async () => {
  const { app, load } = await project({ jobs: [hourly(kept({ keep: "100h" }))] });
  const alternating = during(0, 400, 1).flatMap((row, at) => [row, ...during(600 + at, 601 + at, 1)]);
  await load([...alternating, ...during(1000, 1020, 1)]);
  expect((await app.query("readings")).map(({ at }) => at)).toEqual(during(919, 1020, 1).map(({ at }) => at));
  expect((await app.verify()).faults).toEqual([]);
});

test("segments with outliers are compacted, and the merged one still expires", async () => {
  const { app, load } = await project({ streams: [kept()] });
  for (let at = 0; at < 8; at++) await load([year9999, ...during(at, at + 1)]);
  expect(await segments(app)).toHaveLength(1);
  await load(jumped);
  expect(await app.query("readings")).toHaveLength(8 + jumped.length);
});

test.each(["a backup", "its segments"])("what is left of a segment is restored from %s", async (from) => {
  const config = { log, streams: [kept()] };
  const { clock, deployment, app, load } = await project(config);
  const backup = join(deployment.root, "backup");
  await load([...fiveDays, year9999]);
  await app.backup(backup, { keep: "1m" });
  await load(jumped);
  await app.archive({ trim: true });
  clock.advance("1h");
  await app.run({ once: true });
  await deployment.closeAll();
  deployment.remove("catalog.sqlite");

  const restored = await deployment.open(config);
  expect(await restored.restore(from === "a backup" ? backup : undefined)).toMatchObject({ missing: [] });
  await restored.run({ once: true });
  expect(await restored.query("readings")).toHaveLength(1 + jumped.length);
  expect((await restored.verify()).faults).toEqual([]);
});
