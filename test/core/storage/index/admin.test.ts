import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { count, folder, job, open, remote, sqlite, t, tumbling } from "continuum-pipeline";
import { expect, onTestFinished, test } from "vitest";
import { jsonFileSink } from "../../engine/sinks/json-file-sink.ts";
import { openSite } from "../../federation/open-site.ts";
import type { Project } from "../../project.ts";
import { during, expectedTotals, hour, hourly, readings } from "../../readings.ts";
import { setLimits } from "../../set-limits.ts";
import { addHours, indexed, latest, objectsIn, tinyIndex, totalsOf } from "./history.ts";

const inStore = (project: Project, key: string): string => join(project.directory, "store", key);

async function sweepAll(project: Project): Promise<void> {
  project.clock.skip(3_600_000);
  await project.run();
}

test("a backup restores after the pages and the segments that it listed have been replaced and swept", async () => {
  const { project, all } = await indexed(8);
  const file = join(project.root, "backup");
  await project.app.backup(file, { keep: "1m" });
  const pages = objectsIn(project, "streams/readings/index");
  const columns = { sensor: t.string(), value: t.int(), at: t.timestamp(), note: t.string().nullable() };
  const jobs = [hourly(readings({ columns }))];
  await project.app.close();
  project.app = await project.another({ jobs });
  const later = await addHours(project, 8, 9);
  await project.app.archive({ trim: true });
  await sweepAll(project);
  expect(objectsIn(project, "streams/readings/index").filter((path) => pages.includes(path))).toEqual([]);

  await project.app.close();
  for (const part of ["catalog.sqlite", "cache"]) rmSync(join(project.directory, part), { recursive: true });
  project.app = await project.another({ jobs });
  expect(await project.app.restore(file)).toMatchObject({ streams: [{ records: 36 }], ignored: [] });
  await project.run();
  await sweepAll(project);
  expect(await totalsOf(project.app)).toEqual(expectedTotals([...all, ...later]));
  expect(await project.app.query("readings")).toHaveLength(36);
  expect(await project.app.verify({ repair: true })).toMatchObject({ ok: true });
});

test("damage below a page, and to pages themselves, is found and repaired", async () => {
  const { project, all } = await indexed(8);
  await project.app.archive({ trim: true });
  const segmentAt = async (hours: number) =>
    (await project.app.catalog("readings", { from: hour(hours), to: hour(hours + 1), files: true })).files[0].path;
  const expectRepaired = async (faults: number): Promise<void> => {
    await project.reopen({ loseCache: true });
    const { repairs, ok } = await project.app.verify({ repair: true });
    expect({ repairs: repairs.length, ok }).toEqual({ repairs: faults, ok: true });
    expect(await totalsOf(project.app)).toEqual(expectedTotals(all));
    expect(await project.app.query("readings")).toHaveLength(all.length);
    await project.run();
  };
  const oldest = (kind: "segmentPage" | "layerPage", owner: string) =>
    latest(project)
      .all(kind, owner)
      .reduce((a, b) => (b.height > a.height ? b : a)).file.key;
  const firstBelow = (key: string): string => {
    const [{ height, file }] = JSON.parse(readFileSync(inStore(project, key), "utf8")).entries;
    return height ? firstBelow(file.key) : file.key;
  };

  rmSync(await segmentAt(1));
  rmSync(inStore(project, firstBelow(oldest("layerPage", "hourly"))));
  await expectRepaired(2);

  const pages = [oldest("segmentPage", "readings"), oldest("layerPage", "hourly")];
  rmSync(inStore(project, firstBelow(pages[0])));
  for (const key of pages) writeFileSync(inStore(project, key), "{}");
  await expectRepaired(2);

  // A run mends a segment by itself when a job meets the damage.
  rmSync(inStore(project, firstBelow(oldest("segmentPage", "readings"))));
  await project.reopen({ loseCache: true });
  const rebuilt = await project.another({ jobs: [hourly(readings(), { onChange: "rebuild" }, 1)] });
  await rebuilt.run({ once: true });
  expect(await totalsOf(rebuilt)).toEqual(expectedTotals(all, 1));
});

test("a move takes the pages and all below them, and a new sink is then given indexed results in parts", async () => {
  const { project, all } = await indexed(8, {}, { deliveryRowsMax: 1 });
  const sinks = [jsonFileSink("rows.json")];
  const target = { directory: "new", catalog: sqlite(), store: folder(), jobs: [hourly(readings(), { sinks })] };
  await project.app.move(target);
  rmSync(join(project.directory, "store"), { recursive: true });
  const moved = await open(target, { root: project.root, clock: project.clock });
  onTestFinished(() => moved.close());
  expect(await moved.verify()).toMatchObject({ ok: true });
  expect(await totalsOf(moved)).toEqual(expectedTotals(all));

  await moved.run({ once: true });
  const { cursor, rows } = JSON.parse(readFileSync(join(project.root, "rows.json"), "utf8"));
  expect(Object.keys(rows)).toHaveLength(8);
  expect(JSON.parse(cursor).delivery).toBeGreaterThanOrEqual(8);
});

test("another site reads an export whose segments are indexed", async () => {
  setLimits(tinyIndex);
  const source = readings();
  const exports = [{ name: "readings", from: source, access: "public" }];
  const west = await openSite({ streams: [source], site: { name: "west", exports } }, 0);
  for (let at = 0; at < 6; at++) {
    await west.app.append(source, during(at, at + 1));
    await west.app.run({ once: true });
    await west.app.archive({ trim: true });
  }
  await west.app.run({ once: true });
  const columns = { sensor: t.string(), value: t.int(), at: t.timestamp() };
  const counts = job(
    "counts",
    remote("west/readings", { columns, time: "at" })
      .window(tumbling("1h"))
      .aggregate(() => ({ n: count() })),
  );
  const east = await openSite({ jobs: [counts], site: { name: "east", peers: { west: { url: west.url } } } });
  await east.app.run({ once: true });
  expect((await east.app.query(counts)).map(({ n }) => n)).toEqual([4, 4, 4, 4, 4, 4]);
});
