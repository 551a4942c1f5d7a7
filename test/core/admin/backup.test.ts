import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Continuum, effect, embeddedLog, sqlite } from "continuum-pipeline";
import { VirtualClock } from "continuum-pipeline/testing";
import { expect, test } from "vitest";
import { catalogRows, entriesOf } from "../catalog-rows.ts";
import { Deployment, eventually, live, segments, statuses, streamStatus, totals } from "../deployment.ts";
import { HeldLog } from "../held-log.ts";
import { during, expectedTotals, hourly, readings } from "../readings.ts";

const log = embeddedLog({ partitions: 1 });

/** A segment for each hour, which the log then no longer has. */
async function archiveHours(app: Continuum, from: number, to: number): Promise<void> {
  for (let at = from; at < to; at++) {
    await app.append("readings", during(at, at + 1));
    await app.run({ once: true });
    await app.archive({ trim: true });
  }
}

async function loseCatalog(deployment: Deployment): Promise<void> {
  await deployment.closeAll();
  deployment.remove("catalog.sqlite");
  deployment.remove("cache");
}

async function expectWhole(app: Continuum, hours: number): Promise<void> {
  await app.run({ once: true });
  expect(await totals(app)).toEqual(expectedTotals(during(0, hours)));
  expect(await statuses(app)).toBe(`${"complete ".repeat(hours - 1)}provisional`);
  expect(await streamStatus(app)).toMatchObject({ accepted: 4 * hours, holes: [] });
  expect((await app.verify()).faults).toEqual([]);
}

test("a backup beside a live run restores without its leases and tables' cursors, and with all archived since", async () => {
  const clock = new VirtualClock();
  const deployment = new Deployment(clock);
  const file = join(deployment.root, "backup");
  const failing = effect("notify", { when: "always" }, () => Promise.reject(new Error("down")));
  const table = { kind: "sink", name: "table", connect: () => Promise.reject(new Error("down")) } as const;
  const app = await deployment.open({ log, jobs: [hourly(readings(), { sinks: [failing, table] })] });
  await live(app, async () => {
    await app.append("readings", during(0, 2));
    await eventually(() => totals(app)).toEqual(expectedTotals(during(0, 2)));
    await app.backup(file);
    await app.append("readings", during(2, 4));
    await eventually(() => streamStatus(app)).toMatchObject({ accepted: 16 });
    await app.archive({ trim: true });
  });
  const dropped = ["lease", "hold", "sink/hourly"];
  for (const collection of dropped) expect(readFileSync(file, "utf8")).toContain(`"collection":"${collection}"`);
  await app.append("readings", during(4, 5));
  await loseCatalog(deployment);

  // A clock that is behind the backup's must not give stamps below it.
  clock.set("now-1d");
  const restored = await deployment.open({ log, jobs: [hourly()] });
  expect(await restored.restore(file)).toMatchObject({ streams: [{ segments: 1, records: 16 }], missing: [] });
  // Only the effect stays, since it has no cursor but the catalog's.
  expect(catalogRows(deployment.directory).filter(({ collection }) => dropped.includes(collection))).toMatchObject([
    { collection: "sink/hourly", body: expect.stringContaining('"name":"notify"') },
  ]);
  expect(await totals(restored)).toEqual(expectedTotals(during(0, 2)));
  expect(await statuses(restored)).toBe("stale stale");
  await expectWhole(restored, 5);
});

test.each([
  { keep: "7d", swept: false },
  { keep: "1m", swept: true },
])("no offset is listed twice after compaction and sweeping (--keep $keep)", async ({ keep, swept }) => {
  const clock = new VirtualClock();
  const deployment = new Deployment(clock);
  const file = join(deployment.root, "backup");
  const app = await deployment.open({ log, jobs: [hourly()] });
  await archiveHours(app, 0, 3);
  expect(await app.backup(file, { keep })).toMatchObject({ objects: 6 });
  await archiveHours(app, 3, 9);
  clock.advance("1d");
  await app.run({ once: true });
  expect(await segments(app)).toHaveLength(2);
  expect(deployment.files("store")).toHaveLength(swept ? 4 : 10);
  await loseCatalog(deployment);

  const restored = await deployment.open({ log, jobs: [hourly()] });
  expect(await restored.restore(file)).toMatchObject({ streams: [{ records: swept ? 36 : 24 }], missing: [] });
  await expectWhole(restored, 9);
});

test("with no file, the store's segments rebuild the catalog, even from a raw sibling alone", async () => {
  const deployment = new Deployment();
  const app = await deployment.open({ log, jobs: [hourly()] });
  await archiveHours(app, 0, 10);
  const records = await app.query("readings");
  const [, second, third] = await segments(app);
  rmSync(second?.rawPath ?? "");
  writeFileSync(third?.path ?? "", "not Parquet");
  await app.append("readings", during(10, 11));
  await loseCatalog(deployment);

  const restored = await deployment.open({ log, jobs: [hourly()] });
  expect(await restored.restore()).toMatchObject({
    takenAt: null,
    streams: [{ segments: 3, records: 40 }],
    ignored: [{ path: third?.path }],
  });
  expect((await restored.query("readings")).map(({ _id }) => _id)).toEqual(records.map(({ _id }) => _id));
  await expectWhole(restored, 11);
});

test("a catalog lost halfway through a recovery still reads the backlog below its segments", async () => {
  const deployment = new Deployment();
  const held = new HeldLog(log);
  const jobs = [hourly(readings({ archive: { segmentSize: "64KiB" } }))];
  const app = await deployment.open({ log: held, jobs });
  await app.append("readings", during(0, 6, 500));
  held.allows = ({ from }) => from >= 1000;
  await live(app, () => eventually(() => segments(app)).not.toEqual([]));
  await loseCatalog(deployment);

  const restored = await deployment.open({ log, jobs });
  await restored.restore();
  await restored.run({ once: true });
  expect(await totals(restored)).toEqual(expectedTotals(during(0, 6, 500)));
});

test("segments of a topic that is gone keep their place beside its successor's records", async () => {
  const deployment = new Deployment();
  await archiveHours(await deployment.open({ log, jobs: [hourly()] }), 0, 2);
  await loseCatalog(deployment);
  deployment.remove("log");
  const restored = await deployment.open({ log, jobs: [hourly()] });
  await restored.restore();
  await restored.append("readings", during(2, 3));
  await expectWhole(restored, 3);
});

test("imported history is restored too, and is lost, not waited for, once both its objects are", async () => {
  const deployment = new Deployment();
  const file = join(deployment.root, "history.jsonl");
  const app = await deployment.open({ log, jobs: [hourly()] });
  writeFileSync(
    file,
    during(0, 1)
      .map((reading) => JSON.stringify(reading))
      .join("\n"),
  );
  await app.ingest("readings", [file], { archive: true });
  await archiveHours(app, 1, 3);
  await loseCatalog(deployment);
  const restored = await deployment.open({ log, jobs: [hourly()] });
  await restored.restore();
  await expectWhole(restored, 3);

  const [imported] = await segments(restored);
  for (const path of [imported?.path, imported?.rawPath]) rmSync(path ?? "");
  expect((await restored.verify({ repair: true })).faults).toEqual([]);
  await restored.run({ once: true });
  expect(await statuses(restored)).toBe("gap complete provisional");
});

test("restore refuses a catalog in use, and a file that is cut short, foreign or newer", async () => {
  const deployment = new Deployment();
  const file = join(deployment.root, "backup");
  const app = await deployment.open({ log, jobs: [hourly()] });
  await archiveHours(app, 0, 1);
  await expect(app.backup(join(deployment.root, "nowhere", "backup"))).rejects.toThrow(/No file can be made/);
  await expect(app.backup(file, { keep: "soon" })).rejects.toMatchObject({ kind: "invalid" });
  const data = join(deployment.root, "data.csv");
  writeFileSync(data, "id\n1\n");
  await expect(app.backup(data)).rejects.toThrow(/exists, and is not a backup/);
  expect(readFileSync(data, "utf8")).toBe("id\n1\n");
  expect(entriesOf(deployment.directory, "hold")).toEqual([]);
  await app.backup(file);
  await app.backup(file);
  await expect(app.restore(file)).rejects.toThrow(/already streams or jobs/);

  const empty = await deployment.open({ log, catalog: sqlite({ path: "new.sqlite" }), jobs: [hourly()] });
  const whole = readFileSync(file, "utf8");
  for (const [text, refusal] of [
    [whole.slice(0, whole.lastIndexOf('{"collection"')), /cut short or changed/],
    ["a,b\n1,2\n", /not a backup/],
    [whole.replace('"format":2', '"format":3'), /format version 3.*Upgrade/],
  ] as const) {
    writeFileSync(file, text);
    await expect(empty.restore(file)).rejects.toThrow(refusal);
  }
  await expect(empty.restore(`${file}.absent`)).rejects.toThrow(/can't be read/);
  writeFileSync(file, whole);
  await empty.doctor();
  await empty.restore(file);
  await expectWhole(empty, 1);
});
