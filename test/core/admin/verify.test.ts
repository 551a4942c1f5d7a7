import { createHash } from "node:crypto";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { avg, embeddedLog, job, session, sqlite, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { Catalog } from "../../../core/catalog/catalog.ts";
import { Deployment, eventually, live, segments, statuses, streamStatus, totals } from "../deployment.ts";
import { during, expectedTotals, hour, hourly, readings } from "../readings.ts";

function flipBit(path: string): void {
  const bytes = readFileSync(path);
  bytes.writeUInt8(bytes.readUInt8(20) ^ 1, 20);
  writeFileSync(path, bytes);
}

/** Two segments of two hours each. The first also has a reject. */
async function archived({ raw = true, trim = false } = {}) {
  const deployment = new Deployment();
  const log = embeddedLog({ partitions: 1 });
  const config = { log, jobs: [hourly(readings({ archive: { raw } }))] };
  const writer = await deployment.open(config);
  await (await deployment.connect(log)).append("readings", [[{ value: "not JSON" }]]);
  for (const from of [0, 2]) {
    await writer.append("readings", during(from, from + 2));
    await writer.run({ once: true });
    await writer.archive({ trim });
  }
  const [first] = await segments(writer);
  return { deployment, app: await deployment.open(config), path: first?.path ?? "", rawPath: first?.rawPath ?? "" };
}

test("joins, sessions, floats and state verify beside a live run, stale or not", async () => {
  const source = readings();
  const freshness = [{ age: "1h", every: "0ms" }, { every: "1d" }];
  const tally = source.process("tally", {
    key: "sensor",
    columns: { total: t.int() },
    onEvent({ value }, state, emit) {
      if (value === 5) throw new Error("five");
      state.set("total", (state.get<number>("total") ?? 0) + value);
      emit({ total: state.get<number>("total") ?? 0 });
    },
  });
  const visits = source.window(session("20m")).aggregate((reading) => ({ mean: avg(reading.value.div(7)) }));
  const pairs = source.join("next", source, { on: { sensor: "sensor" }, within: { after: "1h" }, type: "left" });
  const jobs = [job("tally", tally), job("visits", visits, { freshness }), job("pairs", pairs, { freshness })];
  const deployment = new Deployment();
  const config = { jobs: [hourly(source, { freshness }), ...jobs] };
  const [app, operator] = [await deployment.open(config), await deployment.open(config)];
  await app.append("readings", during(0, 5));
  await app.run({ once: true });
  await app.archive();
  await live(app, async () => {
    for (const at of [5, 6]) {
      await app.append("readings", [...during(at, at + 1), { sensor: "s0", value: 9, at: hour(0.1) }]);
      await eventually(() => totals(app, { from: hour(at) })).toEqual(expectedTotals(during(at, at + 1)));
      const report = await operator.verify();
      expect(report).toMatchObject({ ok: true, objects: 2, faults: [] });
      expect(report.jobs.filter(({ rows, slicesNotChecked }) => rows === 0 || slicesNotChecked > 0)).toEqual([]);
    }
    expect(await statuses(app)).toMatch(/^stale/);
  });
});

test("outdated results are counted as not checked", async () => {
  const { deployment } = await archived();
  const next = await deployment.open({ jobs: [hourly(readings(), {}, 4)] });
  await next.run({ once: true });
  expect(await next.verify()).toMatchObject({ ok: true, jobs: [{ rows: 1, slicesChecked: 1, slicesNotChecked: 1 }] });
});

test("a flipped bit is found though the cache has a good copy, and mended from the raw sibling", async () => {
  const { app, path } = await archived({ trim: true });
  const records = await app.query("readings");
  flipBit(path);
  const { ok, faults } = await app.verify();
  expect(ok).toBe(false);
  expect(faults).toMatchObject([
    { problem: `${path} doesn't match the hash in the catalog.`, remedy: expect.stringMatching(/raw sibling/) },
  ]);
  expect(await app.verify({ repair: true })).toMatchObject({ ok: true, repairs: [{ source: "readings" }] });
  expect(await app.query("readings")).toEqual(records);
  expect(await streamStatus(app)).toMatchObject({ accepted: 16, rejected: 1 });
});

test("a missing segment with no raw messages is archived again from the log, beside a live run", async () => {
  const { deployment, app, path } = await archived({ raw: false });
  const operator = await deployment.open({ jobs: [hourly(readings({ archive: { raw: false } }))] });
  rmSync(path);
  await live(app, async () => {
    const { ok, repairs } = await operator.verify({ repair: true });
    expect([ok, repairs]).toMatchObject([true, [{ outcome: "Its offsets were archived again from the log." }]]);
    await app.append("readings", during(4, 5));
    await eventually(() => totals(app)).toEqual(expectedTotals(during(0, 5)));
  });
  expect(await app.rerun("hourly")).toMatchObject({ added: 0, changed: 0, removed: 0 });
});

test("what neither the store nor the log has is lost, loudly, and its results are kept as a gap", async () => {
  const { deployment, app, path, rawPath } = await archived({ trim: true });
  for (const file of [path, rawPath]) rmSync(file);
  const { ok, repairs, jobs } = await app.verify({ repair: true });
  expect([ok, jobs[0]?.slicesNotChecked]).toEqual([true, 1]);
  expect(repairs[0]?.outcome).toMatch(/offsets 0 to 9 of partition 0, so they are lost/);
  expect(deployment.complaints.join()).toMatch(/error: Offsets 0 to 9 .* were lost/);
  await app.run({ once: true });
  expect(await statuses(app)).toBe("gap gap complete provisional");
  expect(await totals(app)).toEqual(expectedTotals(during(0, 4)));
  await app.catalog("readings", { accept: true });
  expect((await app.verify()).faults).toEqual([]);
});

test.each([false, true])("a damaged raw sibling costs no record (log trimmed: %s)", async (trim) => {
  const { app, rawPath } = await archived({ trim });
  flipBit(rawPath);
  expect(await app.verify({ repair: true })).toMatchObject({ ok: true, repairs: [{ kind: "object" }] });
  expect((await segments(app))[0]).toMatchObject({ rows: 8, rawPath: trim ? null : expect.any(String) });
  expect(await streamStatus(app)).toMatchObject({ accepted: 16, rejected: 1, holes: [] });
});

test("a missing result file is computed again", async () => {
  const deployment = new Deployment();
  const app = await deployment.open({ jobs: [job("copies", readings())] });
  const noise = (n: number) => createHash("sha512").update(String(n)).digest("base64");
  await app.append(
    "readings",
    during(0, 4, 1000).map((reading, n) => ({ ...reading, sensor: noise(n) })),
  );
  await app.run({ once: true });
  const rows = await app.query("copies");
  deployment.remove("store");
  deployment.remove("cache");
  await expect(app.query("copies")).rejects.toThrow(/is missing.*verify --repair/);
  expect((await app.verify()).faults).toMatchObject([{ kind: "object", source: "copies" }]);
  expect(await app.verify({ repair: true })).toMatchObject({ ok: true, jobs: [{ rows: 4000 }] });
  expect(await app.query("copies")).toEqual(rows);
});

test("results that the code no longer gives are named by their times, and repaired", async () => {
  let bonus = 0;
  const adjusted = readings().map({ value: t.int() }, ({ value }) => ({ value: value === 6 ? value + bonus : value }));
  const app = await new Deployment().open({ jobs: [job("adjusted", adjusted)] });
  await app.append("readings", during(0, 4));
  await app.run({ once: true });
  bonus = 100;
  expect((await app.verify()).faults).toMatchObject([
    { kind: "results", problem: expect.stringMatching(/^1 of the rows of "adjusted" from 2024-03-01T03:45/) },
  ]);
  expect((await app.verify({ repair: true })).ok).toBe(true);
  expect((await app.query("adjusted")).at(-1)?.value).toBe(106);
});

test("offsets that are listed twice, or nowhere, are faults", async () => {
  const { deployment, app } = await archived();
  await new Catalog(await deployment.connect(sqlite()), () => "").commit((draft) => {
    const [first, second] = draft.all("segment", "readings");
    if (first && second) draft.put("segment", second.id, { ...first, id: second.id }, "readings");
  });
  expect((await app.verify({ repair: true })).faults.map(({ problem }) => problem)).toEqual([
    'The catalog has offsets 0 to 9 of partition 0 of "readings" more than once.',
    'The catalog has offsets 9 to 17 of partition 0 of "readings" in no tier and no hole.',
  ]);
});

test("records that left the log before they were archived are a fault until the loss is on record", async () => {
  const deployment = new Deployment();
  const config = { log: embeddedLog({ partitions: 1 }), jobs: [hourly()] };
  const writer = await deployment.open(config);
  await writer.append("readings", during(0, 2));
  await writer.run({ once: true });
  await (await deployment.connect(config.log)).trim?.("readings", 0, 3);
  const app = await deployment.open(config);
  expect((await app.verify()).faults).toMatchObject([{ problem: expect.stringMatching(/offsets 0 to 3 .* never/) }]);
  expect((await app.verify({ repair: true })).ok).toBe(true);
  expect((await streamStatus(app)).holes).toMatchObject([{ kind: "lost", toOffset: "3" }]);
});
