import { rmSync } from "node:fs";
import { join } from "node:path";
import { count, federated, hopping, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { openSite } from "../../core/federation/open-site.ts";
import { testProject } from "../../core/project.ts";
import { order, orders, servedShop } from "./shop.ts";

const refusal = (problem) => ({
  kind: "invalid",
  problem: expect.stringMatching(problem),
  remedy: expect.stringContaining('"http.budget.'),
});

test("a request past its budget is refused, and the operator's own calls have none", async () => {
  const { app, ask } = await servedShop({ http: { budget: { time: "1ms" } } });
  const reply = await ask("/v1/jobs/paid/joins?summary");
  expect([reply.status, await reply.json()]).toEqual([422, { error: refusal(/longer than its budget of 1ms/) }]);
  expect((await app.joins("paid", { summary: true })).joins[0].left.matched).toBe(4);
  expect((await ask("/v1/jobs/sales/rerun", {})).status).toBe(200);
});

test("another site's question is held to the budget, and that site is told why", async () => {
  const site = { name: "west", exports: [{ name: "orders", from: orders, access: "public" }] };
  const west = await openSite({ site, http: { budget: { memory: "32MiB", disk: "8MiB" } } }, 0);
  await west.app.append(
    orders,
    Array.from({ length: 2000 }, (_, n) => ({ ...order(n), at: new Date(1000 * n) })),
  );
  await west.app.run({ once: true });
  const there = federated("orders", { sites: ["west"], columns: { id: t.string(), at: t.timestamp() }, time: "at" });
  const wide = there
    .window(hopping("10000s", "1s"))
    .groupBy("id")
    .aggregate(() => ({ orders: count() }));
  const east = await openSite({ site: { name: "east", peers: { west: { url: west.url } }, queries: { wide } } });
  await expect(east.app.query("wide")).rejects.toMatchObject(refusal(/its budget of/));
  expect(await east.app.query("west/orders")).toHaveLength(2000);
});

test("a page of a stream's rows reads only the segments that it needs, and misses no row", async () => {
  const fetched = [];
  const store = (real) => ({ get: (key, file) => fetched.push(key) && real.get(key, file) });
  const project = await testProject({ streams: [orders], faults: { store } });
  for (let day = 0; day < 5; day++) {
    await project.app.append(
      orders,
      [0, 1, 2].map((n) => order(24 * day + n)),
    );
    await project.run();
    await project.app.archive({ trim: true });
  }
  const { url } = await project.app.serve({ port: 0 });
  const pageOf = async (query) => (await fetch(`${url}/v1/streams/orders/rows?${query}`)).json();
  rmSync(join(project.directory, "cache", "objects"), { recursive: true });
  fetched.length = 0;
  expect((await pageOf("limit=2&order=newest")).rows).toMatchObject([{ id: "o98" }, { id: "o97" }]);
  expect(fetched).toHaveLength(1);
  const all = (await project.app.query(orders)).map(({ id }) => id);
  for (const direction of ["oldest", "newest"]) {
    const ids = [];
    for (let after = ""; after !== undefined; ) {
      const { rows, next } = await pageOf(`limit=4&order=${direction}${after}`);
      ids.push(...rows.map(({ id }) => id));
      after = next ? `&after=${next}` : undefined;
    }
    expect(ids).toEqual(direction === "oldest" ? all : all.toReversed());
  }
});

test("a request that would read more files than its budget allows is refused before it fetches any", async () => {
  const { app, ask } = await servedShop({ http: { budget: { disk: 100 } } });
  await app.archive({ trim: true });
  const reply = await ask("/v1/streams/orders/rows");
  expect([reply.status, await reply.json()]).toEqual([422, { error: refusal(/would read .* of files/) }]);
  expect(await app.query(orders)).toHaveLength(10);
});
