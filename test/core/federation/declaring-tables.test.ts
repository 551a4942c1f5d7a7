import { once } from "node:events";
import { createServer } from "node:http";
import { defineConfig, job, remote, stream, sum, t, table } from "continuum-pipeline";
import { expect, onTestFinished, test } from "vitest";
import {
  brief,
  caughtUp,
  columns,
  dailyOf,
  declared,
  eastConfig,
  folder,
  hour,
  hourlyOf,
  order,
  orderColumns,
  orders,
  token,
  westHourly,
  westSite,
} from "./table-sites.ts";

const visits = stream("visits", { columns: { region: t.string(), at: t.timestamp() }, time: "at", lateness: "0s" });
const visit = (n, region = "north") => ({ region, at: hour(n) });
const lookUp = (right, options = {}) =>
  visits
    .join("found", right, { on: { region: "region" }, type: "left", ...options })
    .select(({ at, found }) => ({ windowStart: at, cents: found.cents }));

test("a lookup finds the latest row by its time, in a job and in a query", async () => {
  const west = await westSite();
  await west.take(order(1, 10), order(3, 30), order(5, 1, "south"));
  const jobs = [job("latest", lookUp(westHourly)), job("near", lookUp(westHourly, { within: { before: "30m" } }))];
  const east = await folder().open(eastConfig(west, { jobs }, { queries: { asked: lookUp(westHourly) } }));
  await east.append(visits, [visit(0), visit(2), visit(3), visit(6), visit(9, "other")]);
  const rows = ["0: null complete", "2: 10 complete", "3: 30 complete", "6: 30 provisional", "9: null provisional"];
  expect(await caughtUp(east, "latest")).toEqual(rows);
  expect(await brief(east, "asked")).toEqual(rows);
  expect((await brief(east, "near")).slice(1, 3)).toEqual(["2: null complete", "3: 30 complete"]);

  await west.take(order(3, -30));
  expect((await caughtUp(east, "latest")).slice(2, 4)).toEqual(["3: 10 complete", "6: 10 provisional"]);
});

test("rows that cover all time are a table with no time", async () => {
  const west = await westSite(
    job(
      "totals",
      orders.groupBy("region").aggregate((each) => ({ cents: sum(each.cents) })),
    ),
  );
  await west.take(order(1, 10));
  const totals = remote("west/hourly", { columns: { region: t.string(), cents: t.int() }, key: "region" });
  const east = await folder().open(eastConfig(west, { jobs: [job("share", lookUp(totals))] }));
  await east.append(visits, [visit(0)]);
  expect(await caughtUp(east, "share")).toEqual(["0: 10 provisional"]);
  await west.take(order(2, 5));
  expect(await caughtUp(east, "share")).toEqual(["0: 15 provisional"]);
});

test("a table's rows, exported by way of a job, move in time with their versions", async () => {
  const latest = table("orders", { columns: orderColumns, key: "region", time: "at" });
  const exports = [{ name: "latest", from: latest, access: "public" }];
  expect(() => defineConfig({ site: { name: "west", exports } })).toThrow(/It is a table.*export a job of them/);

  const west = await westSite(job("current", latest));
  const copy = remote("west/hourly", { columns: orderColumns, key: "region", time: "at" });
  const east = await folder().open(eastConfig(west, { streams: [copy] }));
  for (const record of [order(1, 10), order(30, 20)]) {
    await west.take(record);
    await east.run({ once: true });
    expect(await east.query(copy)).toMatchObject([record]);
  }
});

test("a site's queries read its own tables", async () => {
  const prices = table("prices", { columns: orderColumns, key: "region", time: "at", lateness: "0s" });
  const queries = { priced: lookUp(prices), total: prices.groupBy().aggregate((each) => ({ cents: sum(each.cents) })) };
  const app = await folder().open({ site: { name: "west", queries } });
  await app.append(prices, [order(1, 10), order(3, 30)]);
  await app.append(visits, [visit(2), visit(4)]);
  expect(await caughtUp(app, "priced")).toEqual(["2: 10 complete", "4: 30 provisional"]);
  expect(await app.query("total")).toMatchObject([{ cents: 30, _status: "provisional" }]);
});

test("a table is copied through a chain, only with its token, and without what its export hides", async () => {
  const hourly = hourlyOf();
  const shown = hourly
    .results()
    .where(({ region }) => region.ne("secret"))
    .select(({ windowStart, cents }) => ({ windowStart, cents }));
  const west = await westSite(hourly, shown);
  await west.take(order(1, 10), order(1, 99, "secret"));
  const hub = await folder().open({ site: { name: "hub", peers: { west: { url: west.link.target } } } });
  const { url } = await hub.serve({ port: 0 });
  const { region: _, ...visible } = columns;
  const copy = remote("west/hourly", { columns: visible, time: "windowStart", key: "windowStart" });
  const through = (peer) => ({
    streams: [copy],
    site: { name: "east", peers: { hub: { url }, west: peer }, next: ["hub"] },
  });

  const place = folder();
  let east = await place.open(through({}));
  await expect(east.run({ once: true })).rejects.toThrow(
    /No site has an export "west\/hourly" that this caller may read/,
  );
  east = await place.open(through({ token }));
  expect(await caughtUp(east, copy)).toEqual(["1: 10 provisional"]);
  expect(JSON.stringify(await east.query(copy))).not.toMatch(/north|secret/);
});

test("a declaration that doesn't fit its export is refused, with the remedy, and a mended one is copied", async () => {
  const west = await westSite();
  await west.take(order(1, 10), order(1, 5, "south"), order(25, 1));
  const place = folder();
  const refusal = async (options) => {
    const east = await place.open(eastConfig(west, { streams: [remote("west/hourly", options)] }));
    return east.run({ once: true }).then(() => "none", String);
  };
  const { key: _key, ...keyless } = declared;
  const { time: _time, ...timeless } = declared;
  const later = { ...columns, windowEnd: t.timestamp() };
  expect(await refusal({ ...declared, key: "windowStart" })).toMatch(
    /not unique: 2 rows have windowStart "2026.*groups by/,
  );
  expect(await refusal({ ...declared, columns: { ...columns, tax: t.int() } })).toMatch(/has no column "tax"/);
  expect(await refusal(timeless)).toMatch(/each have a time.*Add time: "windowStart"/);
  expect(await refusal({ ...declared, columns: later, time: "windowEnd" })).toMatch(
    /event time is column "windowStart"/,
  );
  expect(await caughtUp(await place.open(eastConfig(west)))).toEqual(["0: 15 complete", "24: 1 provisional"]);
  expect(await refusal({ ...declared, columns: later })).toBe("none");
  const widened = await place.open(
    eastConfig(west, { streams: [remote("west/hourly", { ...declared, columns: later })] }),
  );
  expect((await widened.query("west.hourly"))[0]).toMatchObject({ windowEnd: hour(2), _status: "complete" });
  expect(await refusal(keyless)).toMatch(/is a job's results.*Give remote\(\) a "key"/);

  await west.deploy(hourlyOf(), orders);
  expect(await refusal({ columns: orderColumns, time: "at", key: "region" })).toMatch(/is a stream.*Leave out "key"/);
});

test("a key that stops being unique leaves the copy as it was, and marked as behind", async () => {
  const west = await westSite();
  await west.take(order(1, 10), order(9, 1, "south"));
  const copy = remote("west/hourly", { ...declared, key: "region" });
  const east = await folder().open(eastConfig(west, { jobs: [dailyOf(copy)] }));
  await east.run({ once: true });
  await west.take(order(25, 1, "other"), order(2, 5));
  await expect(east.run({ once: true })).rejects.toThrow(/2 rows have region "north"/);
  expect(await brief(east, "daily")).toEqual(["0: 11 stale"]);
});

test("a copy is made within its site's budget for requests", async () => {
  const west = await westSite();
  await west.take(order(1, 10));
  await west.deploy(hourlyOf(), undefined, { http: { budget: { time: "1ms" } } });
  const east = await folder().open(eastConfig(west));
  await expect(east.run({ once: true })).rejects.toThrow(/"http.budget.time"/);
});

test("mistakes that need no other site are refused at once", () => {
  const site = { name: "east" };
  expect(() => remote("west/hourly", { ...declared, key: "city" })).toThrow(/Table "west.hourly".*no column "city"/);
  expect(() => remote("west/hourly", { ...declared, archive: {} })).toThrow(/options are: columns, key, time/);
  expect(() => defineConfig({ jobs: [dailyOf()] })).toThrow(/It reads "west\/hourly", and has no "site"/);
  const other = remote("west/hourly", { ...declared, key: "region" });
  expect(() => defineConfig({ jobs: [dailyOf()], streams: [other], site })).toThrow(/declared in two ways/);
  expect(() => job("j", lookUp(westHourly, { on: { at: "windowStart" } }))).toThrow(/must name the table's key/);
});

test("a site of a release that has no tables is named as the cause", async () => {
  const error = { kind: "invalid", problem: 'The field "question.kind" is wrong: Invalid input.', remedy: "" };
  const server = createServer((_, response) => response.writeHead(400).end(JSON.stringify({ error })));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const east = await folder().open(eastConfig({ link: { url: `http://127.0.0.1:${server.address().port}` } }));
  await expect(east.run({ once: true })).rejects.toThrow(/runs a release that can't export a table. Upgrade it/);
});
