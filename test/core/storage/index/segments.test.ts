import { ContinuumError, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import type { CatalogDatabase } from "../../../../core/ports/catalog-database.ts";
import { testProject } from "../../project.ts";
import { during, expectedTotals, hour, hourly, readings } from "../../readings.ts";
import { setLimits } from "../../set-limits.ts";
import { addHours, coldProcess, indexed, latest, objectsIn, tinyIndex, totalsOf } from "./history.ts";

const dayMs = 86_400_000;
const values = (rows: readonly { value?: unknown }[]) => rows.map(({ value }) => value);

test("history leaves the catalog, and each reader fetches only the pages and files that it needs", async () => {
  const { project, all } = await indexed();
  const snapshot = latest(project);
  for (const [kind, owner] of [
    ["segment", "readings"],
    ["layer", "hourly"],
  ] as const) {
    expect(snapshot.all(kind, owner).length).toBeLessThanOrEqual(4);
    expect(snapshot.all(`${kind}Page`, owner).length).toBeLessThanOrEqual(3);
    expect(snapshot.all(`${kind}Page`, owner).some(({ height }) => height > 1)).toBe(true);
  }

  const { app, fetched } = await coldProcess(project);
  expect((await app.status()).streams).toMatchObject([{ accepted: 48 }]);
  await app.run({ once: true });
  expect(fetched("index")).toBe(0);
  const range = { from: hour(1), to: hour(2) };
  expect(values(await app.query("readings", range))).toEqual(values(during(1, 2)));
  expect([fetched("index"), fetched("segments")]).toEqual([
    snapshot.all("segmentPage", "readings").find(({ times }) => times[0].from === +hour(0)).height,
    1,
  ]);
  expect(await app.query("hourly", range)).toMatchObject([{ total: 10, _status: "complete" }]);
  expect(fetched("rows")).toBe(1);
  expect((await app.readAll({ limit: 2 })).records).toMatchObject([{ offset: "0" }, { offset: "1" }]);
  expect(fetched("segments")).toBeLessThanOrEqual(2);

  expect((await app.rerun("hourly", { ...range, dryRun: true })).reads).toMatchObject([
    { segments: 1, archiveRows: 4 },
  ]);
  expect((await app.catalog("readings", { ...range, files: true })).files).toHaveLength(1);
  expect(values((await app.readAll()).records.map(({ value }) => value))).toEqual(values(all));
  expect(await totalsOf(app)).toEqual(expectedTotals(all));
  expect(await app.verify()).toMatchObject({ ok: true, jobs: [{ rows: 12, slicesNotChecked: 0 }] });

  // A late record and a re-run each replace results that a page lists, and leave no file behind.
  const late = { sensor: "s0", value: 100, at: hour(0.5) };
  await app.append("readings", [late]);
  await app.run({ once: true });
  await app.rerun("hourly", { from: hour(2), to: hour(7) });
  expect(await totalsOf(app)).toEqual(expectedTotals([...all, late]));
  await app.run({ once: true });
  project.clock.skip(3_600_000);
  await app.run({ once: true });
  expect(await totalsOf(app)).toEqual(expectedTotals([...all, late]));
  const folders = [
    "streams/readings/segments",
    "streams/readings/raw",
    "streams/readings/index",
    "jobs/hourly/rows",
    "jobs/hourly/index",
  ];
  expect(await app.verify()).toMatchObject({
    ok: true,
    objects: folders.flatMap((folder) => objectsIn(project, folder)).length,
  });
});

test("indexed segments are decoded again, for their rejects and for new columns, and expire", async () => {
  setLimits(tinyIndex);
  const project = await testProject({ streams: [readings()] });
  await project.log.append("readings", [
    [{ partition: 0, value: JSON.stringify({ sensor: "s0", value: null, at: hour(0) }) }],
  ]);
  await addHours(project, 0, 8);
  expect(
    latest(project)
      .all("segmentPage", "readings")
      .some(({ rejected }) => rejected === 1),
  ).toBe(true);
  expect(await project.app.rejects("readings")).toMatchObject({ total: 1, rejects: [{ offset: "0" }] });
  expect(await project.app.retryRejects("readings")).toEqual({ accepted: 0, rejected: 1 });

  const columns = { sensor: t.string(), value: t.int().nullable(), at: t.timestamp() };
  const wider = await project.another({ streams: [readings({ columns })] });
  await wider.run({ once: true });
  expect((await wider.status()).streams).toMatchObject([{ accepted: 33, rejected: 0 }]);

  const keeping = await project.another({ streams: [readings({ columns, archive: { keep: "3h" } })] });
  await keeping.run({ once: true });
  expect(values(await keeping.query("readings"))).toEqual(values(during(4, 8)));
  expect((await keeping.catalog("readings")).expired).toMatchObject({ rows: 17 });
  expect(await keeping.verify()).toMatchObject({ ok: true });
});

test("a page is wholly new to an idle job or not at all, so only what the job lacks is stale", async () => {
  setLimits(tinyIndex);
  const project = await testProject({ jobs: [hourly()] });
  await addHours(project, 0, 3);
  const idle = project.app;
  project.app = await project.another({ jobs: [], streams: [readings()] });
  await addHours(project, 3, 9);
  const statuses = (await idle.query("hourly")).map(({ _status }) => _status);
  expect(statuses).toEqual(["complete", "complete", "complete"]);
  expect((await project.internals.runtime.catalog.snapshot()).all("segmentPage", "readings").length).toBeGreaterThan(1);
});

test("old segments are compacted by their size in the store, from within the index too", async () => {
  setLimits({ recentEntriesKept: 4, pageEntriesMax: 4, rootPagesMax: 2, compactionFanIn: 4 });
  const project = await testProject({ streams: [readings({ archive: { segmentSize: "64KiB" } })] });
  const sensor = "s".repeat(1000);
  for (let at = 0; at < 10; at++) {
    await project.app.append(
      "readings",
      during(at, at + 1, 40).map((reading) => ({ ...reading, sensor })),
    );
    await project.run();
    await project.app.archive();
  }
  await project.run();
  const files = async () => (await project.app.catalog("readings", { files: true })).files;
  expect(await files()).toHaveLength(10);
  expect(latest(project).all("segmentPage", "readings")).toHaveLength(1);
  project.clock.skip(2 * dayMs);
  await project.run();
  expect((await files()).length).toBeLessThanOrEqual(4);
  expect(values(await project.app.query("readings"))).toEqual(values(during(0, 10, 40)));
});

test("a commit that packs a page and only reports failure loses none of its files", async () => {
  let lost = 0;
  const catalog = (real: CatalogDatabase): Partial<CatalogDatabase> => ({
    async commit(since, decide) {
      let packs = false;
      await real.commit(since, (changes, stamp) => {
        const writes = decide(changes, stamp);
        packs = writes.some(({ collection, body }) => collection.includes("Page/") && body !== null);
        return writes;
      });
      if (!packs) return;
      lost++;
      throw new ContinuumError("conflict", { problem: "The reply was lost.", remedy: "Try again." });
    },
  });
  const { project, all } = await indexed(6, { faults: { catalog } });
  project.clock.skip(3_600_000);
  await project.run();
  await project.reopen({ loseCache: true });
  expect(lost).toBeGreaterThan(1);
  expect(await totalsOf(project.app)).toEqual(expectedTotals(all));
  expect(await project.app.verify()).toMatchObject({ ok: true });
});
