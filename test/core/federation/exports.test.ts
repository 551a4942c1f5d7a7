import { once } from "node:events";
import { createServer } from "node:http";
import * as api from "continuum-pipeline";
import { expect, onTestFinished, test } from "vitest";
import { limits } from "../../../core/base/limits.ts";
import { columnsOnly } from "../project.ts";
import { openSite } from "./open-site.ts";
import { freePorts } from "./ports.ts";

const { count, defineConfig, federated, job, remote, resultsOf, sql, stream, sum, t, tumbling } = api;
const token = "finance-0123456789abcdef";
const hour = (n) => new Date(Date.UTC(2026, 4, 1, n));
const agreed = { shop: t.string(), cents: t.int(), at: t.timestamp() };
const sales = stream("till-roll", { columns: { ...agreed, card: t.string() }, time: "at", lateness: "0s" });
const sale = (n, shop = "open") => ({ shop, cents: n, card: `card-${n}`, at: hour(n) });
const shared = sales.where((each) => each.shop.ne("secret")).select(({ shop, cents, at }) => ({ shop, cents, at }));
const byCard = job(
  "by-card",
  sales
    .window(tumbling("1d"))
    .groupBy("card")
    .aggregate((each) => ({ cents: sum(each.cents) })),
);
const daily = resultsOf(byCard).select(({ windowStart, cents }) => ({ day: windowStart, cents }));

async function west(port = 0, name = "west", from = shared) {
  const exports = [
    { name: "sales", from, access: "public" },
    { name: "daily", from: daily, access: ["finance"] },
  ];
  const site = await openSite({ jobs: [byCard], site: { name, exports, groups: { finance: [token] } } }, port);
  await site.app.append(sales, [sale(1), sale(2), { ...sale(3, "secret"), cents: 987_654_321 }, sale(4)]);
  await site.app.run({ once: true });
  const post = (exported, body, headers = {}) =>
    fetch(`${site.url}/v1/exports/${exported}`, {
      method: "POST",
      headers: { "content-type": "application/json", ...headers },
      body: JSON.stringify(body),
    });
  return { ...site, post };
}
const east = (peers, more = {}, site = {}) => openSite({ site: { name: "east", peers, ...site }, ...more });

test("nothing but an export can be read or listed from outside", async () => {
  const { url, post } = await west();
  const listed = async (headers) => (await (await fetch(`${url}/v1/exports`, { headers })).json()).exports;
  expect(await listed()).toEqual([
    { name: "sales", columns: { shop: "string", cents: "int", at: "timestamp" }, time: "at" },
  ]);
  expect((await listed({ authorization: `Bearer ${token}` })).map(({ name }) => name)).toEqual(["sales", "daily"]);
  for (const path of [
    "/v1/status",
    "/v1/project",
    "/v1/all",
    "/v1/streams/till-roll/rows",
    "/v1/jobs/by-card/rows",
    "/metrics",
  ])
    expect((await fetch(url + path, { headers: { authorization: `Bearer ${token}` } })).status, path).toBe(401);
  const told = async (name) => {
    const response = await post(name, { question: { kind: "describe", times: [] } });
    return [response.status, (await response.text()).replace(name, "")];
  };
  for (const name of ["daily", "till-roll", "by-card"]) expect(await told(name)).toEqual(await told("nothing"));

  const { app } = await east({ west: { url, token } });
  const everything = JSON.stringify([await app.query("west/sales"), await app.query("west/daily")]);
  expect(everything).not.toMatch(/card|till-roll|secret/);
  expect((await app.query("west/daily")).map(({ cents }) => cents).sort()).toEqual([1, 2, 4, 987_654_321]);
});

test("a question is data, and sees only the export's rows and columns", async () => {
  const { post } = await west();
  const [int, text, boolean] = ["int", "string", "boolean"].map((kind) => ({ kind, nullable: false }));
  const column = (name, type = int) => ({ kind: "column", name, type });
  const ask = async (steps, columns = { cents: int }, more = {}) => {
    const response = await post("sales", {
      question: { kind: "rows", as: "x", columns, times: [{ from: 0, to: 1e14 }], steps },
      ...more,
    });
    return `${response.status} ${await response.text()}`;
  };
  expect(await ask([], { card: text })).toMatch(/^400 .*has no column \\"card/);
  expect(await ask([{ select: { x: column("card", text) } }])).toMatch(
    /^400 .*no column \\"card\\".*Use one of: cents\./,
  );
  expect(await ask([{ where: { kind: "sql", parts: ["true"], args: [], type: boolean } }])).toMatch(/^400/);
  expect(
    await ask([{ where: { kind: "call", operator: "read_text", args: [column("cents")], type: boolean } }]),
  ).toMatch(/^400/);
  expect(await ask([{ select: { x: { kind: "literal", text: "' || version() || '", type: text } } }])).toMatch(
    /^200 .*' \|\| version\(\) \|\| '/s,
  );
  // Only the hidden row would overflow.
  const product = {
    kind: "call",
    operator: "mul",
    args: [column("cents"), { kind: "literal", text: String(2 ** 50), type: int }],
    type: int,
  };
  expect(
    await ask([{ where: { kind: "call", operator: "gt", args: [product, column("cents")], type: boolean } }]),
  ).toMatch(/^200/);
  expect(await ask([], undefined, { ticket: `${Date.now() + 1000}.forged` })).toMatch(
    /^400 .*not one that its site gave/,
  );
});

test("a site can't be had to fetch, with its own token, what the asker may not read", async () => {
  const { url } = await west();
  const helper = await openSite(
    {
      site: {
        name: "helper",
        peers: { west: { url, token } },
        exports: [{ name: "sales", from: shared, access: "public" }],
      },
    },
    0,
  );
  const columns = { cents: { kind: "int", nullable: false } };
  const question = { kind: "rows", as: "x", columns, times: [{ from: 0, to: 1e14 }], steps: [] };
  const join = {
    ownSide: "right",
    name: "j",
    on: [["cents", "cents"]],
    beforeMs: 0,
    afterMs: 0,
    type: "left",
    pick: "all",
    steps: [],
  };
  const other = { site: "west", name: "daily", question, ticket: "" };
  const body = JSON.stringify({ question: { ...question, join: { ...join, other } } });
  const response = await fetch(`${helper.url}/v1/exports/sales`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body,
  });
  expect([response.status, (await response.json()).error.problem]).toEqual([
    400,
    expect.stringMatching(/The ticket for "daily" is not one/),
  ]);
});

test("every aggregate merges across sites as it does at one, and code stays with the asker", async () => {
  const [one, two] = [await west(), await west(0, "north")];
  const { avg, countDistinct, first, last, max, min, nthSmallest, quantile, stddev } = api;
  const summary = (flow) =>
    flow.window(api.hopping("2h", "1h")).aggregate(({ cents, shop, at }) => ({
      ...{
        n: count(),
        total: sum(cents),
        mean: avg(cents),
        least: min(at),
        most: max(shop),
        opening: first(cents),
        closing: last(at),
      },
      ...{
        kinds: countDistinct(cents),
        second: nthSmallest(cents, 2),
        median: quantile(cents, 0.5),
        spread: stddev(cents),
        listed: api.collect(cents),
        aboutKinds: api.approxDistinct(shop),
        aboutMedian: api.approxQuantile(cents, 0.5),
      },
    }));
  const both = federated("sales", { sites: ["west", "north"], columns: agreed, time: "at" });
  const queries = {
    pushed: summary(both.where((each) => each.cents.gt(1))),
    kept: summary(both.where((each) => sql`${each.cents} > 1`)),
  };
  const { app } = await east({ west: { url: one.url }, north: { url: two.url } }, {}, { queries });
  const gave = [];
  const onExplain = ({ transfers }) => gave.push(transfers.map(({ gives }) => gives));
  const [pushed, kept] = [await app.query("pushed", { onExplain }), await app.query("kept", { onExplain })];
  expect(pushed).toEqual(kept);
  expect(pushed.map(({ n, _status }) => [n, _status])).toEqual([
    [2, "complete"],
    [2, "complete"],
    [2, "provisional"],
    [2, "provisional"],
  ]);
  expect(gave).toEqual([
    ["parts", "parts"],
    ["rows", "rows"],
  ]);
});

test("columns that disagree are refused, with the site and the column", async () => {
  const [one, two] = [
    await west(),
    await west(
      0,
      "north",
      shared.extend((each) => ({ cents: each.cents.div(1).orElse(0) })),
    ),
  ];
  const queries = { all: federated("sales", { sites: ["west", "north"], columns: agreed, time: "at" }) };
  const { app } = await east({ west: { url: one.url }, north: { url: two.url } }, {}, { queries });
  await expect(app.query("all")).rejects.toThrow(
    /export "sales" of site "north", column "cents" is float, and not int/,
  );
  await expect(app.query("west,north/sales")).rejects.toThrow(/site "north", column "cents" is (nullable )?float/);
});

test("a job reads an export by cursor, with the site's frontier and holes, and says when the site is down", async () => {
  const [port] = await freePorts(1);
  const source = await west(port);
  const hourly = job(
    "hourly",
    remote("west/sales", { columns: agreed, time: "at" })
      .window(tumbling("1h"))
      .aggregate(() => ({ n: count() })),
  );
  const { app } = await east({ west: { url: source.url } }, { jobs: [hourly] });
  const results = async () => {
    await app.run({ once: true });
    return (await app.query(hourly)).map(
      ({ windowStart, n, _status }) => `${windowStart.getUTCHours()}: ${n} ${_status}`,
    );
  };
  expect(await results()).toEqual(["1: 1 complete", "2: 1 complete", "4: 1 provisional"]);

  await source.server.close();
  await source.app.append(sales, [sale(1), sale(5)]);
  await source.app.run({ once: true });
  expect(await results()).toEqual(["1: 1 complete", "2: 1 complete", "4: 1 partial"]);
  expect((await app.status()).jobs[0].ranges.at(-1).reason).toMatch(/Site "west" is down/);

  await source.app.serve({ port });
  expect(await results()).toEqual(["1: 2 complete", "2: 1 complete", "4: 1 complete", "5: 1 provisional"]);
  await source.app.append(sales, [sale(6), sale(7)], { partition: 0 });
  await source.app.advance(sales, hour(5));
  expect((await results()).at(-1)).toBe("5: 1 partial");
  await source.log.trim("till-roll", 0, (await source.log.describe("till-roll")).partitions[0].end - 1);
  await source.app.run({ once: true });
  expect((await results()).slice(-3)).toEqual(["4: 1 complete", "5: 1 gap", "7: 1 gap"]);
  expect((await app.catalog("west.sales")).holes).toMatchObject([{ kind: "lost", from: hour(5).toISOString() }]);
  expect(columnsOnly((await app.query("west.sales"))[0])).toEqual({ shop: "open", cents: 1, at: hour(1) });
});

test("a request goes only so far, and only to configured peers", async () => {
  const ports = await freePorts(limits.hopsMax + 2);
  const linked = (at) => ({
    name: `s${at}`,
    peers: { [`s${at + 1}`]: { url: `http://127.0.0.1:${ports[at + 1]}` } },
    next: [`s${at + 1}`],
  });
  const chain = [];
  for (let at = 0; at <= limits.hopsMax; at++) chain.push(await openSite({ site: linked(at) }, ports[at]));
  await expect(chain[0].app.query("far")).rejects.toThrow(/has made 8 hops, which is the limit: s0, s1/);

  let visits = 0;
  const elsewhere = createServer((_, response) => response.end(String(++visits))).listen(0, "127.0.0.1");
  await once(elsewhere, "listening");
  const location = `http://127.0.0.1:${elsewhere.address().port}`;
  const redirecting = createServer((_, response) => response.writeHead(307, { location }).end()).listen(0, "127.0.0.1");
  await once(redirecting, "listening");
  onTestFinished(() => [elsewhere, redirecting].forEach((server) => void server.close().closeAllConnections()));
  const { url } = await openSite(
    { site: { name: "hub", peers: { moved: { url: `http://127.0.0.1:${redirecting.address().port}` } } } },
    0,
  );
  for (const [request, status] of [
    [{ site: "moved" }, 503],
    [{ site: location }, 404],
    [{ route: [location] }, 404],
  ]) {
    const body = JSON.stringify({ ...request, question: { kind: "offsets" } });
    expect(
      (await fetch(`${url}/v1/exports/x`, { method: "POST", headers: { "content-type": "application/json" }, body }))
        .status,
    ).toBe(status);
  }
  expect(visits).toBe(0);
});

test.each([
  [
    { exports: [{ name: "x", from: sales.select(({ cents }) => ({ cents })), access: "public" }] },
    /export "x": It leaves out "at"/,
  ],
  [{ exports: [{ name: "x", from: sales.filter(() => true), access: "public" }] }, /It has a filter step/],
  [{ exports: [{ name: "x", from: sales, access: ["nobody"] }] }, /no group "nobody"/],
  [{ exports: [{ name: "x", from: sales }] }, /access/],
  [{ exports: [{ name: "x", from: byCard, access: "public" }] }, /"by-card" is not in the config/],
  [{ next: ["west"] }, /not a peer with a url/],
  [{ peers: { west: { url: "file:///etc" } } }, /peers.west.url/],
])("a wrong site is refused as the config loads: %#", (site, problem) => {
  expect(() => defineConfig({ site: { name: "east", ...site } })).toThrow(problem);
});

test("a query's where filters an export's rows before its limit", async () => {
  const { url } = await west();
  const { app } = await east({ west: { url } });
  expect(await app.query("west/sales", { where: { cents: [2, 4] }, limit: 1 })).toMatchObject([{ cents: 2 }]);
  await expect(app.query("west/sales", { where: { card: "card-1" } })).rejects.toThrow(/no column "card"/);
});
