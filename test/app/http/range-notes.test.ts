import { count, job, resultsOf } from "continuum-pipeline";
import { expect, test } from "vitest";
import { openSite } from "../../core/federation/open-site.ts";
import { hour, order, orders, shopJobs } from "./shop.ts";

test("a range that can't filter a job's rows is noted in the log, in replies and at other sites", async () => {
  const total = job(
    "total",
    orders.groupBy("region").aggregate(() => ({ orders: count() })),
  );
  const token = "admin-0123456789abcdef";
  const site = { name: "west", exports: [{ name: "totals", from: resultsOf(total), access: "public" }] };
  const { app, url, warnings } = await openSite(
    { jobs: [total, ...shopJobs()], site, http: { tokens: { admin: [token] } } },
    0,
  );
  await app.append(orders, [order(1), order(2)]);
  await app.run({ once: true });
  const note = expect.stringMatching(/no window.*doesn't filter.*add a window/);
  const from = hour(5).toISOString();

  await app.query(total);
  await app.query("sales", { from });
  expect(warnings).toEqual([]);
  for (const range of [{ from }, { to: hour(0) }]) expect(await app.query(total, range)).toMatchObject([{ orders: 2 }]);
  expect(warnings).toEqual([note, note]);
  await expect(app.query(total, { to: hour(0), require: "complete" })).rejects.toThrow(/is provisional/);

  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const json = async (path, more = {}) => (await fetch(url + path, { headers, ...more })).json();
  expect(await json(`/v1/jobs/total/rows?from=${from}`)).toMatchObject({ rows: [{ orders: 2 }], note });
  expect(await json("/v1/jobs/total/rows")).not.toHaveProperty("note");
  expect(await json(`/v1/jobs/sales/rows?from=${from}`)).not.toHaveProperty("note");
  const body = JSON.stringify({ from, dryRun: true });
  expect(await json("/v1/jobs/total/rerun", { method: "POST", body })).toMatchObject({ note });
  const accept = "application/vnd.apache.arrow.stream";
  const arrow = await fetch(`${url}/v1/jobs/total/rows?from=${from}`, { headers: { ...headers, accept } });
  expect(arrow.headers.get("continuum-note")).toEqual(note);

  const east = await openSite({ site: { name: "east", peers: { west: { url } } } });
  expect(await east.app.query("west/totals", { from })).toMatchObject([{ orders: 2 }]);
  expect(east.warnings).toEqual([note]);
});
