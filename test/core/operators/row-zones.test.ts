import { calendar, count, countDistinct, effect, job, literal, sql, stream, sum, t, table } from "continuum-pipeline";
import { expect, onTestFinished, test, vi } from "vitest";
import { calendarUnits } from "../../../core/base/time/calendar.ts";
import { zoneNames } from "../../../core/base/time/zone-names.ts";
import { keptTooBriefly } from "../../../core/builder/check-keep.ts";
import { Flow } from "../../../core/builder/flow.ts";
import { reachOf } from "../../../core/operators/common/analysis/reach.ts";
import { Session } from "../../../core/sql/session.ts";
import { windowInZone } from "../../reference/zones.ts";
import { runBy } from "../paths.ts";
import { columnsOnly, testProject } from "../project.ts";

const hour = 3_600_000;
const columns = { customer: t.string(), zone: t.string().nullable(), cents: t.int(), at: t.timestamp() };
const charges = stream("charges", { columns, time: "at", lateness: "0s", progress: "manual" });

const charge = (zone, at, cents = 1, customer = "a") => ({ customer, zone, cents, at });
const local = (unit) => calendar(unit, { zone: (row) => row.zone });
const totals = (unit, ...keys) =>
  charges
    .window(local(unit))
    .groupBy(...keys)
    .aggregate((row) => ({ cents: sum(row.cents) }));
const brief = (date: Date): string => `${date.toISOString().slice(0, 16)}Z`;
const edgesOf = ({ windowStart, windowEnd }) => `${brief(windowStart)} ${brief(windowEnd)}`;
const unchanged = { added: 0, changed: 0, removed: 0 };

test("every unit gives each zone's own windows, by ticks and in bulk", async () => {
  const jumps = [
    ["Europe/Berlin", "2025-10-26T01:00Z"],
    ["europe/BERLIN", "2025-03-30T01:00Z"],
    ["Australia/LHI", "2025-04-05T15:00Z"],
    ["America/Havana", "2024-11-03T05:00Z"],
    ["America/Asuncion", "2023-10-01T04:00Z"],
    ["Pacific/Apia", "2011-12-30T10:00Z"],
    ["Asia/Katmandu", "1985-12-31T18:30Z"],
    ["-0930", "2025-01-01T09:30Z"],
  ];
  const records = jumps.flatMap(([zone, jump]) =>
    [-25 * hour, -1, 0, hour, 25 * hour].map((away) => charge(zone, Date.parse(jump) + away)),
  );
  const jobs = calendarUnits.map((unit) => job(unit, totals(unit, "zone")));
  const project = await testProject({ jobs });
  await project.run();
  await project.app.append(charges, records);
  expect(await runBy(project, "tick")).toEqual(["tick"]);

  for (const each of jobs) {
    const groups = records.map(({ zone, at }) => {
      const { start, end } = windowInZone(at, each.name, zone);
      return `${zone} ${edgesOf({ windowStart: new Date(start), windowEnd: new Date(end) })}`;
    });
    const rows = await project.app.query(each);
    expect(rows.flatMap((row) => Array(row.cents).fill(`${row.zone} ${edgesOf(row)}`)).sort()).toEqual(groups.sort());
    expect(await project.app.rerun(each)).toMatchObject(unchanged);
  }
});

test("zones share a row if they share both edges, and not if they share only the start", async () => {
  const monthly = job("monthly", totals("month"));
  const best = job("best", totals("month", "customer").top(1, { by: "cents" }));
  const largest = job("largest", charges.window(local("month")).top(1, { by: "cents" }));
  const bestAbove = job("best-above", monthly.results().top(1, { by: "cents" }));
  const project = await testProject({ jobs: [monthly, best, largest, bestAbove] });
  const at = "2025-03-10T00:00Z";
  await project.app.append(charges, [charge("Europe/Berlin", at, 1), charge("Africa/Lagos", at, 2)]);
  await project.run();
  await project.app.append(charges, [charge("Europe/Paris", at, 4, "b")]);
  await runBy(project, "tick");

  const [berlin, lagos] = ["2025-02-28T23:00Z 2025-03-31T22:00Z", "2025-02-28T23:00Z 2025-03-31T23:00Z"];
  const centsOf = async (each) =>
    Object.fromEntries((await project.app.query(each)).map((row) => [edgesOf(row), row.cents]));
  for (const each of [monthly, bestAbove]) expect(await centsOf(each)).toEqual({ [berlin]: 5, [lagos]: 2 });
  for (const each of [best, largest]) {
    expect(await centsOf(each)).toEqual({ [berlin]: 4, [lagos]: 2 });
    expect(await project.app.rerun(each)).toMatchObject(unchanged);
  }
  expect((await project.app.query(monthly)).map(({ _id }) => _id)).toEqual([
    "1740783600000[]1743458400000",
    "1740783600000[]1743462000000",
  ]);
  expect(await project.app.diff(monthly, bestAbove)).toMatchObject(unchanged);
});

test("an unknown zone costs its own record, with the same reason by ticks and in bulk", async () => {
  const daily = job("daily", totals("day"));
  const hours = job(
    "hours",
    charges.select((row) => ({ hour: row.at.part("hour", { zone: row.zone }) })),
  );
  const window = calendar("day", { zone: (row) => sql`trim(${row.zone})` });
  const trimmed = job(
    "trimmed",
    charges.window(window).aggregate((row) => ({ customers: countDistinct(row.customer) })),
  );
  const project = await testProject({ jobs: [daily, hours, trimmed] });
  await project.run();
  const bad = [null, "", "Mars/Olympus", " UTC", "BST", "Asia/\u212aolkata", "Europe/\u0130stanbul", "it's"];
  const start = Date.parse("2025-03-10T00:00Z");
  await project.app.append(
    charges,
    [...bad, "asia/kolkata", "+05:30"].map((zone, at) => charge(zone, start + at)),
  );
  await runBy(project, "tick");

  const remedy = 'Use an IANA name, such as "America/New_York", or an offset, such as "+05:30".';
  const reasons = [
    'The time zone is missing: zone is null. Give it a default, as with .orElse("UTC"), or filter such records out before this step.',
    ...bad.slice(1).map((zone) => `"${zone}", in zone, is not a time zone. ${remedy}`),
  ];
  const reasonsOf = async (each) => (await project.app.rejects(each)).rejects.map(({ reason }) => reason).sort();
  for (const path of ["tick", "bulk"]) {
    for (const each of [daily, hours]) expect(await reasonsOf(each), path).toEqual(reasons.toSorted());
    expect(await reasonsOf(trimmed)).toHaveLength(bad.length - 1);
    expect(await reasonsOf(trimmed)).toContainEqual(expect.stringContaining(`zone is "Mars/Olympus". ${remedy}`));
    expect(await project.app.query(daily)).toMatchObject([{ cents: 2 }]);
    expect(await project.app.query(hours)).toMatchObject([{ hour: 5 }, { hour: 5 }]);
    if (path === "tick") for (const each of [daily, hours, trimmed]) await project.app.rerun(each);
  }
});

test("a zone that is too new for DuckDB costs part only its own record", async () => {
  const names = zoneNames() as Set<string>;
  names.add("mars/jezero");
  onTestFinished(() => void names.delete("mars/jezero"));
  const hours = job(
    "hours",
    charges.select((row) => ({ hour: row.at.part("hour", { zone: row.zone }) })),
  );
  const project = await testProject({ jobs: [hours] });
  await project.app.append(charges, [charge("Mars/Jezero", "2025-03-10T00:00Z"), charge("-03", "2025-03-10T00:00Z")]);
  await project.run();
  expect(await project.app.query(hours)).toMatchObject([{ hour: 21 }]);
  expect((await project.app.rejects(hours)).rejects).toMatchObject([
    { reason: expect.stringMatching(/unknown time zone.*Jezero/) },
  ]);
});

test("an archive that is kept for less than a window is warned of", () => {
  const brief = stream("brief", { columns, time: "at", archive: { keep: "7d" } });
  const warningsFor = (unit) =>
    keptTooBriefly(
      job(
        "counted",
        brief.window(local(unit)).aggregate(() => ({ charges: count() })),
      ).spec,
    );
  expect(warningsFor("month")).toEqual([expect.stringContaining('needs 31d of "brief"')]);
  expect(warningsFor("day")).toEqual([]);
});

test("a zone that is no text, or a constant that is no zone, is refused with the job", () => {
  const counted = (zone) => () =>
    job(
      "counted",
      charges.window(calendar("day", { zone })).aggregate(() => ({ charges: count() })),
    );
  expect(counted((row) => row.cents)).toThrow(/step 1 \(aggregate\).*zone of calendar needs a string.*"cents"/);
  expect(counted((row) => row.zoen)).toThrow('There is no column "zoen"');
  expect(counted(() => literal("Mars/Olympus"))).toThrow('"Mars/Olympus" is not a time zone');
});

test("a late version of a customer moves its charges to another zone's window", async () => {
  const customers = table("customers", {
    columns: { id: t.string(), home: t.string(), at: t.timestamp() },
    key: "id",
    time: "at",
  });
  const monthly = job(
    "monthly",
    charges
      .join("owner", customers, { on: { customer: "id" }, type: "left" })
      .window(calendar("month", { zone: (row) => row.owner.home.orElse("UTC") }))
      .aggregate(() => ({ charges: count() })),
  );
  const project = await testProject({ jobs: [monthly] });
  await project.app.append(charges, [charge(null, "2025-02-28T20:00Z")]);
  await project.run();
  expect((await project.app.query(monthly)).map(edgesOf)).toEqual(["2025-02-01T00:00Z 2025-03-01T00:00Z"]);
  await project.app.append(customers, [{ id: "a", home: "Asia/Tokyo", at: "2025-01-01T00:00Z" }]);
  expect(await runBy(project, "tick")).toEqual(["tick"]);
  expect((await project.app.query(monthly)).map(edgesOf)).toEqual(["2025-02-28T15:00Z 2025-03-31T15:00Z"]);
});

test("each zone's day is complete, called for and sealed once it has ended", async () => {
  const called: string[] = [];
  const bill = effect("bill", { when: "complete" }, (row) => void called.push(row.zone));
  const daily = job("daily", totals("day", "zone"), { sinks: [bill] });
  const sealed = job("sealed", totals("day", "zone"), { seal: { after: "1h" } });
  const project = await testProject({ jobs: [daily, sealed] });
  await project.run();
  // Berlin's day has 25 hours. Status goes by a row's start, so it waits one more for Troll's, which began with it.
  const ends = { "Asia/Tokyo": "2025-10-26T15:00Z", "Europe/Berlin": "2025-10-27T00:00Z", "-12": "2025-10-27T12:00Z" };
  const zones = Object.keys(ends);
  await project.app.append(
    charges,
    zones.map((zone) => charge(zone, "2025-10-26T13:00Z")),
  );
  const zonesWith = async (each, status) =>
    (await project.app.query(each)).filter((row) => row._status === status).map(({ zone }) => zone);

  for (const [at, end] of Object.values(ends).entries()) {
    for (const [awayMs, completed, frozen] of [
      [-1, at, at],
      [0, at + 1, at],
      [hour, at + 1, at + 1],
    ]) {
      await project.app.advance(charges, Date.parse(end) + awayMs);
      await project.run();
      expect(await zonesWith(daily, "complete")).toEqual(zones.slice(0, completed));
      expect(called).toEqual(zones.slice(0, completed));
      expect(await zonesWith(sealed, "sealed")).toEqual(zones.slice(0, frozen));
    }
  }
});

test("keep and a re-run of a few days take the month in every zone", async () => {
  const recent = stream("recent", { columns, time: "at" });
  const flow = recent.window(local("month")).aggregate(() => ({ charges: count() }));
  const kept = job("kept", flow, { keep: "1d" });
  const project = await testProject({ jobs: [kept] });
  const zones = ["Pacific/Kiritimati", "Pacific/Honolulu"];
  const times = ["2024-12-20T00:00Z", ...Array(20).fill("2025-01-20T00:00Z")];
  await project.app.append(
    recent,
    times.flatMap((at) => zones.map((zone) => charge(zone, at))),
  );
  await project.run();
  await project.run();
  const january = ["2024-12-31T10:00Z 2025-01-31T10:00Z", "2025-01-01T10:00Z 2025-02-01T10:00Z"];
  expect((await project.app.query(kept)).map(edgesOf)).toEqual(january);

  const doubled = job(
    "kept",
    flow.extend((row) => ({ charges: row.charges.mul(2) })),
    { keep: "1d" },
  );
  const app = await project.another({ jobs: [doubled] });
  await app.rerun(doubled, { from: "2025-01-15", to: "2025-01-16" });
  expect((await app.query(doubled)).map(columnsOnly)).toMatchObject([{ charges: 40 }, { charges: 40 }]);
});

test("a month's rows reach no further than that month in any zone", () => {
  const starts = [{ from: Date.parse("2024-12-31"), to: Date.parse("2025-01-02") }];
  expect(reachOf(Flow.planOf(totals("month")), starts, []).get("charges")).toEqual([
    // Rejects are published with their own times, so these are among the times that it reads.
    { from: Date.parse("2024-12-01T12:00Z"), to: Date.parse("2025-02-01T12:00Z") },
  ]);
});

test("bulk work finds each zone's window once, and a warm tick runs no SQL for a new zone", async () => {
  const monthly = job("monthly", totals("month", "customer"));
  const project = await testProject({ jobs: [monthly] });
  const start = Date.parse("2025-03-02T00:00Z");
  const zoneAt = (at: number): string => (at % 2 === 0 ? "Asia/Tokyo" : "UTC");
  await project.app.append(
    charges,
    Array.from({ length: 500 }, (_, at) => charge(zoneAt(at), start + at * hour, 1, `c${at}`)),
  );
  const append = vi.spyOn(Session.prototype, "append");
  await runBy(project, "bulk");
  const edges = append.mock.calls
    .flatMap(([, rows]) => rows)
    .filter(([zone]) => zone === "utc" || zone === "asia/tokyo");
  append.mockRestore();
  expect(edges).toHaveLength(2);

  const total = async (): Promise<number> =>
    (await project.app.query(monthly)).reduce((all, row) => all + row.cents, 0);
  await project.app.append(charges, [charge("UTC", "2025-03-25T00:00Z")]);
  await runBy(project, "tick");
  const statements = vi.spyOn(Session.prototype, "run");
  await project.app.append(charges, [charge("US/Pacific", "2025-04-01T03:00Z"), charge("+14", "2025-04-01T03:00Z")]);
  expect(await runBy(project, "tick")).toEqual(["tick"]);
  const zoned = statements.mock.calls.filter(([text]) => /ENUM|_zone/.test(text));
  statements.mockRestore();
  expect(zoned).toEqual([]);
  expect(await total()).toBe(503);
});
