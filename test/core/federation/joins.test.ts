import { job, remote, stream, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { openSite } from "./open-site.ts";
import { eastConfig, folder, hour, hourOf, order, westHourly, westSite } from "./table-sites.ts";

const columns = { k: t.string(), v: t.int(), at: t.timestamp() };
const record = (n, k, v) => ({ k, v, at: hour(n) });

test("each type of join across sites gives the same rows wherever it runs, in a range too", async () => {
  const [lefts, rights] = ["lefts", "rights"].map((name) => stream(name, { columns, time: "at" }));
  const exports = [lefts, rights].map((from) => ({ name: from.name, from, access: "public" }));
  const west = await openSite({ streams: [lefts, rights], site: { name: "west", exports } }, 0);
  await west.app.append(lefts, [record(1, "a", 1), record(3, "b", 2), record(4, "c", 3), record(6, "d", 4)]);
  await west.app.append(rights, [record(2, "a", 5), record(3, "b", 6), record(4, "c", 0), record(5, "e", 7)]);
  await west.app.run({ once: true });

  const [left, right] = ["lefts", "rights"].map((name) => remote(`west/${name}`, { columns, time: "at" }));
  const joined = (options) => left.join("r", right, { on: { k: "k" }, within: { after: "1h" }, ...options });
  const queries = {
    semi: joined({ type: "semi" }),
    later: joined({ type: "anti", within: { before: "-1ms", after: "forever" } }),
    full: joined({ type: "full" }),
    where: joined({ type: "semi", where: (l, r) => r.v.gt(l.v) }),
  };
  const { app } = await openSite({ site: { name: "east", peers: { west: { url: west.url } }, queries } });
  const ask = async (name, range = {}) => {
    const explained = [];
    const rows = await app.query(name, { ...range, onExplain: (each) => explained.push(each) });
    const isAtAsker = explained[0].joins[0].chosen === "both to the asker";
    return `${rows.map((row) => row.v ?? `only ${row.r.v}`).join(", ")} at ${isAtAsker ? "east" : "west"}`;
  };
  expect(await ask("semi")).toBe("1, 2, 3 at west");
  expect(await ask("later")).toBe("2, 3, 4 at west");
  expect(await ask("where")).toBe("1, 2 at east");
  expect(await ask("full", { from: hour(2), to: hour(6) })).toBe("2, 3, only 7 at east");
});

test("another site's table can filter rows, with a condition, and can't be in a full join", async () => {
  const west = await westSite();
  await west.take(order(1, 10), order(3, 30));
  const visits = stream("visits", { columns, time: "at" });
  const joined = (options) => visits.join("hour", westHourly, { on: { k: "region" }, ...options });
  const jobs = [
    job("unknown", joined({ type: "anti" })),
    job("busy", joined({ type: "semi", where: (visit, hourly) => hourly.cents.gt(visit.v) })),
  ];
  const east = await folder().open(eastConfig(west, { jobs }));
  await east.append(visits, [record(0, "north", 20), record(2, "north", 20), record(4, "north", 20)]);
  await east.run({ once: true });
  const hours = async (name) => (await east.query(name)).map(({ at }) => hourOf(at));
  expect([await hours("unknown"), await hours("busy")]).toEqual([[0], [4]]);
  expect(() => job("full", joined({ type: "full" }))).toThrow(/can't be "full"/);
});
