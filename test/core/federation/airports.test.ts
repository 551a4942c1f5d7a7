import { count, remote, t } from "continuum-pipeline";
import { afterAll, expect, test } from "vitest";
import { expectedRows, expectRows } from "../../jobs/flights-expected.ts";
import { startAirports } from "./airports.ts";
import { openSite } from "./open-site.ts";

const sites = await startAirports();
afterAll(() => Promise.all(Object.values(sites).map(({ folder }) => folder.remove())));
const { ewr, jfk, lga } = sites;
const [airport, controller] = ["only-an-example-token", "controllers-0123456789"];
const peer = ({ url }, token) => ({ url, token });
const asker = (options) => openSite({ site: { name: "asker", timeout: "5s", ...options } });

test("federated hourly delays are the expected ones, and move under a fifth of the records' bytes", async () => {
  expectRows((await ewr.folder.json("query hourly-delays --require complete")).rows, expectedRows()["hourly-delays"]);
  const [parts, records] = [
    await ewr.folder.json("query hourly-delays --explain"),
    await ewr.folder.json("query ewr,jfk,lga/departures --explain"),
  ];
  expect(parts.transfers.map(({ from, gives, bytes }) => [from, gives, bytes > 0])).toEqual([
    ["ewr", "parts", false],
    ["jfk", "parts", true],
    ["lga", "parts", true],
  ]);
  expect(parts.bytes / records.bytes).toBeLessThan(1 / 5);
  expect(await ewr.folder.text("query hourly-delays --explain")).toMatch(
    /jfk\/departures +parts +jfk +ewr +[\d.]+ KiB +[\d.]+ KiB/,
  );
});

test("each way to join is chosen when it is cheapest and allowed, and all give the same rows", async () => {
  const flights = (site) =>
    remote(`${site}/departures`, {
      columns: { scheduledAt: t.timestamp(), delayMinutes: t.int() },
      time: "scheduledAt",
    });
  const reports = (site) =>
    remote(`${site}/weather`, {
      columns: { observedAt: t.timestamp(), visibilityMiles: t.float() },
      time: "observedAt",
    });
  // Every report in the hour before a flight was due, asked from either side.
  const withKey = (flow) => flow.extend(() => ({ city: "New York" }));
  const pairsOf = (at, by) =>
    withKey(flights(at)).join("report", withKey(reports(by)), { on: { city: "city" }, within: { before: "1h" } });
  const mirrored = withKey(reports("ewr")).join("flight", withKey(flights("jfk")), {
    on: { city: "city" },
    within: { after: "1h" },
  });
  const countBy = (flow, miles) =>
    flow
      .select((row) => ({ miles: miles(row) }))
      .groupBy("miles")
      .aggregate(() => ({ flights: count() }));
  const queries = {
    "flights-first": countBy(pairsOf("jfk", "ewr"), (row) => row.report.visibilityMiles),
    "reports-first": countBy(mirrored, (row) => row.visibilityMiles),
    pairs: pairsOf("jfk", "ewr"),
    "not-allowed": countBy(pairsOf("lga", "ewr"), (row) => row.report.visibilityMiles),
  };
  const { app } = await asker({
    queries,
    peers: { ewr: peer(ewr, controller), jfk: peer(jfk, airport), lga: peer(lga, airport) },
  });
  const ask = async (name) => {
    const found = {};
    const rows = await app.query(name, { onExplain: (explanation) => Object.assign(found, explanation) });
    const counts = {};
    for (const row of rows)
      counts[row.miles ?? row.report.visibilityMiles] =
        (counts[row.miles ?? row.report.visibilityMiles] ?? 0) + (row.flights ?? 1);
    return { ...found, join: found.joins[0], counts };
  };
  const [flightsFirst, reportsFirst, pairs] = [
    await ask("flights-first"),
    await ask("reports-first"),
    await ask("pairs"),
  ];
  expect([flightsFirst, reportsFirst, pairs].map(({ join }) => join.chosen)).toEqual([
    "right to left",
    "left to right",
    "both to the asker",
  ]);
  expect(Object.values(pairs.counts).reduce((sum, n) => sum + n)).toBeGreaterThan(8000);
  for (const { counts, bytes, transfers } of [flightsFirst, reportsFirst]) {
    expect(counts).toEqual(pairs.counts);
    expect(transfers).toMatchObject([
      { from: "ewr", to: "jfk" },
      { from: "jfk", to: "asker", gives: "joined parts" },
    ]);
    expect(bytes).toBeLessThan(pairs.bytes / 5);
  }

  const { join, transfers } = await ask("not-allowed");
  expect(join.options[0]).toMatchObject({
    strategy: "right to left",
    refused: expect.stringMatching(/"ewr\/weather" that this caller may read/),
  });
  expect(transfers.filter(({ name, to }) => name === "ewr/weather" && to === "lga")).toEqual([]);
});

test("a chain of three answers, and says who did", async () => {
  const { app } = await asker({ peers: { ewr: peer(ewr) }, next: ["ewr"] });
  const explained = [];
  expect(await app.query("weather-lga", { limit: 2, onExplain: (each) => explained.push(each) })).toMatchObject([
    { origin: "LGA" },
    { origin: "LGA" },
  ]);
  expect(explained[0].transfers).toMatchObject([{ from: "lga", via: ["ewr", "jfk"] }]);
  expect((await ewr.folder.run("query weather-lga --limit 1")).stderr).toContain(
    '"weather-lga" was answered by lga, by way of jfk.',
  );
});

test("a loop ends at once", async () => {
  const { status, stderr } = await ewr.folder.run("query nothing");
  expect([status, stderr]).toEqual([2, expect.stringContaining("has gone round a loop: ewr, jfk, lga, ewr.")]);
});

test("forwarding lends no access, and passes on a token only if it is not for the site that forwards", async () => {
  const through = async (peers) => (await asker({ peers, next: ["jfk"] })).app.query("ewr/weather", { limit: 1 });
  // Kennedy may read this itself, and the second token is one that both sites take.
  for (const token of [undefined, controller])
    await expect(through({ jfk: peer(jfk, token) })).rejects.toThrow(
      /No site has an export "ewr\/weather" that this caller may read/,
    );
  expect(await through({ jfk: peer(jfk), ewr: { token: controller } })).toMatchObject([{ origin: "EWR" }]);
});

test("a site that hangs is passed over, or named, and never left out silently", async () => {
  const { app, warnings } = await asker({
    timeout: "1s",
    peers: { jfk: peer(jfk, airport), lga: peer(lga, airport) },
    next: ["jfk", "lga"],
  });
  jfk.child.kill("SIGSTOP");
  try {
    expect(await app.query("weather-lga", { limit: 1 })).toMatchObject([{ origin: "LGA" }]);
    const rows = await app.query("jfk,lga/departures", { to: "2013-02-02" });
    expect(new Set(rows.map(({ origin, _status }) => `${origin} ${_status}`))).toEqual(new Set(["LGA partial"]));
    expect(warnings.join()).toMatch(/are partial. Site "jfk" is down: it gave no answer in 1s/);
  } finally {
    jfk.child.kill("SIGKILL");
  }
  const { status, stdout, stderr } = await ewr.folder.run("query hourly-delays --require complete");
  expect([status, stdout, stderr]).toEqual([3, "", expect.stringMatching(/is partial .* Site "jfk" is down/)]);
});
