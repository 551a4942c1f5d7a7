import { cpSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { Store } from "../../../../core/ports/store.ts";
import { eventually, pausePoint } from "../../counting.ts";
import { setLimits } from "../../set-limits.ts";
import { ann, erasedIn, order, placesOfAnn, recordsIn, rowsIn, shop } from "./people.ts";

test("after an erasure no file holds the value, whichever tier had it, and only the files that did are new", async () => {
  setLimits({ pageEntriesMax: 2, recentEntriesKept: 1 });
  const { project, put, archived, eraseAnn, files } = await shop();
  const { app } = project;
  await archived(order(1, ann), order(2, "bob"), order(3, ann, "a reject"), { key: ann, value: null });
  await archived(order(11, "bob"));
  await archived(order(21, ann));
  await app.archive({ trim: true });
  await put(order(31, ann), order(32, "bob"), { value: `cut short: ${ann}` });
  await project.run();
  expect(project.internals.runtime.catalog.latest.all("segmentPage", "orders")).not.toEqual([]);
  await put(order(41, ann), order(42, "bob"));
  const before = await files();
  // A restore can leave objects that no catalog lists.
  for (const path of before) cpSync(path, path.replace(".parquet", "-unlisted.parquet"));
  const { stamp } = await project.internals.runtime.catalog.snapshot();

  const counts = { values: 1, unmatched: 0, records: 3, rejects: 2, tombstones: 1, unread: 1, segments: 2 };
  expect(await app.erase("orders", { where: { user: ann } })).toMatchObject({ dryRun: true, ...counts });
  expect((await project.internals.runtime.catalog.snapshot()).stamp).toBe(stamp);
  expect(await placesOfAnn(project)).toContain("log/log.sqlite");

  const report = await eraseAnn();
  expect(report).toMatchObject({ dryRun: false, ...counts });
  expect(report.unreached.map(({ place }) => place)).toEqual(["backups", "store"]);
  expect(await placesOfAnn(project)).toEqual([]);
  expect((await files()).filter((path) => before.includes(path))).toHaveLength(1);
  expect(await rowsIn(app)).toEqual(["0 bob 1", "10 bob 1", "30 bob 1"]);
  await project.run();
  expect(await recordsIn(app)).toEqual(["2 bob", "11 bob", "32 bob", "42 bob"]);
  expect(await app.verify()).toMatchObject({ ok: true, faults: [] });
  expect(await eraseAnn()).toMatchObject({ records: 0, unmatched: 1, segments: 0 });
  expect(project.warnings).toEqual([]);
});

test("a record that comes later is dropped and counted, by whichever way it comes, and doesn't stay on disk", async () => {
  const { project, put, archived } = await shop({ stream: { archive: { raw: false } } });
  const { app } = project;
  await archived(order(1, ann), order(2, "bob"));
  await app.erase("orders", { where: { user: ann }, yes: true });
  const file = (at: number): string => {
    const path = join(project.root, `${at}.jsonl`);
    writeFileSync(path, [order(at, ann), order(at, "bob")].map(({ value }) => value).join("\n"));
    return path;
  };
  expect(await app.ingest("orders", file(3))).toMatchObject({ accepted: 1, dropped: 1 });
  expect(await app.ingest("orders", [file(4), file(5)], { archive: true })).toMatchObject({ accepted: 2, dropped: 2 });
  expect(await placesOfAnn(project)).toEqual([]);
  await put(order(6, ann));
  await project.run();
  expect(await placesOfAnn(project)).toEqual([]);

  await project.live(async () => {
    await put(order(7, "bob"));
    await eventually(() => rowsIn(app)).toEqual(["0 bob 5"]);
    await put(order(8, ann), order(9, "bob"));
    await eventually(() => rowsIn(app)).toEqual(["0 bob 6"]);
    await eventually(() => placesOfAnn(project)).toEqual([]);
  });
  await app.rerun("spend");
  expect(await rowsIn(app)).toEqual(["0 bob 6"]);
  expect((await app.readAll()).records).toHaveLength(6);
  expect(await erasedIn(app)).toEqual({ values: 1, removed: 1, dropped: 5, unfinished: 0 });
  expect((await app.catalog("orders")).erased).toEqual(await erasedIn(app));
  const metrics = await (await fetch(`${(await app.serve({ port: 0 })).url}/metrics`)).text();
  expect(metrics).toContain('continuum_stream_dropped_total{stream="orders"} 5');
  expect(metrics).toContain('continuum_stream_records_total{stream="orders",outcome="accepted"} 7');
});

test.each([
  ["an earlier backup", true, false],
  ["an earlier backup, and the files that were there then", true, true],
  ["no backup", false, false],
])("a restore from %s brings nothing back", async (_, hasBackup, hasOldFiles) => {
  const { project, put, archived, eraseAnn } = await shop();
  await archived(order(1, ann), order(2, "bob"));
  await put(order(11, ann), order(12, "bob"));
  await project.run();
  const [backup, oldFiles] = [join(project.root, "backup"), join(project.root, "old")];
  await project.app.backup(backup);
  cpSync(join(project.directory, "store"), oldFiles, { recursive: true });
  await eraseAnn();

  await project.app.close();
  for (const name of readdirSync(project.directory).filter((each) => each.startsWith("catalog")))
    rmSync(join(project.directory, name));
  if (hasOldFiles) cpSync(oldFiles, join(project.directory, "store"), { recursive: true });
  await project.reopen({ loseCache: true });
  expect(await project.app.restore(hasBackup ? backup : undefined)).toMatchObject({ missing: [], ignored: [] });
  expect(await placesOfAnn(project)).toEqual([]);
  expect(await erasedIn(project.app)).toMatchObject({ values: 1, removed: null });
  await put(order(21, ann), order(22, "bob"));
  await project.run();
  expect(await recordsIn(project.app)).toEqual(["2 bob", "12 bob", "22 bob"]);
  expect(await rowsIn(project.app)).toEqual(["0 bob 1", "10 bob 1", "20 bob 1"]);
  expect(await project.app.verify()).toMatchObject({ ok: true });
});

test.each(["archive", "read", "import", "compaction"])(
  "work that began earlier can't commit the value: %s",
  async (work) => {
    const pause = pausePoint();
    let isArmed = false;
    const store = (real: Store): Partial<Store> => ({
      async put(key, file) {
        await real.put(key, file);
        if (isArmed && key.includes("/raw/")) await pause.pass();
      },
    });
    setLimits({ compactionFanIn: 2 });
    const { project, put, archived, eraseAnn } = await shop({
      stream: work === "read" ? { archive: { segmentSize: 100 } } : {},
      faults: { store, log: () => ({ erase: false as never }) },
    });
    const { app } = project;
    const messages = [order(1, ann), order(2, "bob")];
    const path = join(project.root, "orders.jsonl");
    writeFileSync(path, messages.map(({ value }) => value).join("\n"));
    if (work === "compaction") for (const message of messages) await archived(message);
    else if (work !== "import") await put(...messages);
    if (work === "archive") await project.run();
    isArmed = true;
    const working =
      work === "import"
        ? app.ingest("orders", path, { archive: true })
        : work === "archive"
          ? app.archive()
          : project.run();
    const outcome = working.then(
      () => "done",
      (error: Error) => error.message,
    );
    await eventually(() => pause.arrived).toBe(true);
    const other = await project.another({ faults: { log: () => ({ erase: false as never }) } });
    const erasing = eraseAnn(other);
    await eventually(() =>
      project.internals.runtime.catalog.snapshot().then((seen) => seen.all("erasure", "orders")[0]?.stage),
    ).toMatch(/results|scrub|done/);
    pause.release();
    await erasing;
    expect(await outcome).toMatch(work === "import" ? /were erased while/ : /done/);
    expect(await recordsIn(other)).toEqual(work === "import" ? [] : ["2 bob"]);
    expect((await placesOfAnn(project)).filter((place) => !place.startsWith("log/"))).toEqual([]);
  },
);
