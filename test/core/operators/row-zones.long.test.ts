import { calendar, collect, count, countDistinct, job, quantile, remote, stream, sum, t } from "continuum-pipeline";
import { expect, test, vi } from "vitest";
import { calendarUnits } from "../../../core/base/time/calendar.ts";
import { zoneNames } from "../../../core/base/time/zone-names.ts";
import { Fallbacks } from "../../../core/operators/common/evaluation/fallbacks.ts";
import { OutOfMemoryError } from "../../../core/sql/explain-error.ts";
import { Session } from "../../../core/sql/session.ts";
import { windowInZone } from "../../reference/zones.ts";
import { openSite } from "../federation/open-site.ts";
import { runBy } from "../paths.ts";
import { columnsOnly, testProject } from "../project.ts";

const day = 86_400_000;
const columns = { zone: t.string(), cents: t.int(), at: t.timestamp() };
const charges = stream("charges", { columns, time: "at" });
const local = (unit) => calendar(unit, { zone: (row) => row.zone });
const unchanged = { added: 0, changed: 0, removed: 0 };

test("every known name gives its zone's windows, live and in bulk, and part takes it", async () => {
  const at = Date.parse("2025-03-30T12:00Z");
  const jobs = calendarUnits.map((unit) =>
    job(
      unit,
      charges
        .window(local(unit))
        .groupBy("zone")
        .aggregate(() => ({ charges: count() })),
    ),
  );
  const hours = job(
    "hours",
    charges.select((row) => ({ zone: row.zone, hour: row.at.part("hour", { zone: row.zone }) })),
  );
  const project = await testProject({ jobs: [...jobs, hours] });
  await project.run();
  const zones = [...zoneNames()].map((name) => name.toUpperCase());
  await project.app.append(
    charges,
    zones.map((zone) => ({ zone, cents: 1, at })),
  );
  expect(await runBy(project, "tick")).toEqual(["tick"]);

  for (const each of jobs) {
    const rows = await project.app.query(each);
    const found = rows.map((row) => [row.zone, { start: row.windowStart.getTime(), end: row.windowEnd.getTime() }]);
    const expected = zones.map((zone) => [zone, windowInZone(at, each.name, zone)]);
    expect(Object.fromEntries(found)).toEqual(Object.fromEntries(expected));
    expect(await project.app.rerun(each)).toMatchObject(unchanged);
  }
  const hourIn = Object.fromEntries((await project.app.query(hours)).map(({ zone, hour }) => [zone, hour]));
  expect(Object.keys(hourIn)).toHaveLength(zones.length);
  expect(hourIn).toMatchObject({ "+05": 17, "-0930": 2, "ETC/GMT+5": 7, "EUROPE/KYIV": 15 });
});

test("the method that spills to disk gives the same rows", async () => {
  const flow = charges.window(local("month")).aggregate((row) => ({
    amounts: countDistinct(row.cents),
    median: quantile(row.cents, 0.5),
    all: collect(row.cents),
  }));
  const monthly = job("monthly", flow);
  const project = await testProject({ jobs: [monthly] });
  const zones = ["Europe/Berlin", "Africa/Lagos", "Europe/Paris"];
  await project.app.append(
    charges,
    [0, 1, 2, 3, 4, 5].map((cents) => ({ zone: zones[cents % 3], cents, at: "2025-03-10" })),
  );
  await project.run();
  expect(await project.app.query(monthly)).toMatchObject([{ all: [0, 2, 3, 5] }, { all: [1, 4] }]);

  const run = Session.prototype.run;
  let hasFailed = false;
  const statements = vi.spyOn(Session.prototype, "run").mockImplementation(function (text) {
    if (hasFailed || !text.includes("_pane")) return run.call(this, text);
    hasFailed = true;
    throw new OutOfMemoryError("unavailable", { problem: "Out of Memory.", remedy: "" });
  });
  const fallbacks = vi.spyOn(Fallbacks.prototype, "enableFor");
  const report = await project.app.rerun(monthly).finally(() => statements.mockRestore());
  expect(fallbacks.mock.contexts).toMatchObject([{ aggregatesDirectly: true }]);
  fallbacks.mockRestore();
  expect(report).toMatchObject(unchanged);
});

test("a re-run starts after expired records, where it says that it can", async () => {
  const archive = { keep: "45d", segmentAge: "0s" };
  const brief = stream("brief", { columns, time: "at", archive });
  const monthly = job(
    "monthly",
    brief.window(local("month")).aggregate((row) => ({ cents: sum(row.cents) })),
  );
  const project = await testProject({ jobs: [monthly] });
  const take = async (at: number): Promise<void> => {
    const zones = Array(10).fill(["Asia/Tokyo", "US/Hawaii"]).flat();
    await project.app.append(
      brief,
      zones.map((zone) => ({ zone, cents: 1, at })),
    );
    await project.run();
    await project.app.archive({ trim: true });
    await project.run();
  };
  const start = Date.parse("2025-01-15");
  for (const days of [0, 30, 60]) await take(start + days * day);
  const before = await project.app.query(monthly);
  expect(before.map((row) => `${row.cents} ${row._status}`)).toEqual([
    ...Array(4).fill("10 complete"),
    ...Array(2).fill("10 provisional"),
  ]);

  await expect(project.app.rerun(monthly)).rejects.toThrow("--from 2025-01-31T10:00:00.000Z");
  expect(await project.app.rerun(monthly, { from: "2025-01-31T10:00:00.000Z" })).toMatchObject(unchanged);
  expect(await project.app.query(monthly)).toEqual(before);
});

test("a query of another site's records takes their zones, and leaves out an unknown one", async () => {
  const exports = [{ name: "charges", from: charges, access: "public" }];
  const west = await openSite({ streams: [charges], site: { name: "west", exports } }, 0);
  const zones = ["Europe/Berlin", "Africa/Lagos", "Mars/Olympus"];
  await west.app.append(
    charges,
    zones.map((zone) => ({ zone, cents: 1, at: "2025-03-10" })),
  );
  await west.app.run({ once: true });

  const monthly = remote("west/charges", { columns, time: "at" })
    .window(local("month"))
    .aggregate((row) => ({ cents: sum(row.cents) }));
  const east = await openSite({ site: { name: "east", peers: { west: { url: west.url } }, queries: { monthly } } });
  const windowStart = new Date("2025-02-28T23:00Z");
  expect((await east.app.query("monthly")).map(columnsOnly)).toEqual([
    { windowStart, windowEnd: new Date("2025-03-31T22:00Z"), cents: 1 },
    { windowStart, windowEnd: new Date("2025-03-31T23:00Z"), cents: 1 },
  ]);
  expect(east.warnings.join()).toContain("Mars/Olympus");
});
