import { expect, test } from "vitest";
import { limits } from "../../../core/base/limits.ts";
import { viewRefusedMs } from "../../../core/serving/views/view-entries.ts";
import { noise } from "./budgeted-project.ts";
import {
  bySymbol,
  bytesStoredByViews,
  counted,
  hopping,
  projectWith,
  refusal,
  snapshotOf,
  ticks,
  total,
} from "./counted-ticks.ts";
import { start, tick } from "./ticks.ts";

test("windows that multiply the records past the budget are refused before any work, and a later start is not", async () => {
  const project = await projectWith(ticks(5000));
  const { url } = await project.app.serve({ port: 0 });
  const headers = { "content-type": "application/json" };
  const reply = await fetch(`${url}/v1/views`, { method: "POST", headers, body: JSON.stringify(hopping) });
  expect([reply.status, await reply.json()]).toEqual([
    422,
    { error: refusal(/each record in 10,000 windows.*50,000,000 updates.*allows 30,000,000/, "time") },
  ]);
  expect(await (await fetch(`${url}/metrics`)).text()).toMatch(/^continuum_views 0$/m);
  const { rows } = await snapshotOf(project.app, { ...hopping, from: start + 4_998_000 });
  expect(rows.at(-1)).toMatchObject({ windowStart: new Date(start + 4_999_000), ticks: 1 });
});

test("a view that outgrows its budget tells its clients in every process, and stays stopped after a restart", async () => {
  const project = await projectWith(ticks(1));
  const view = await project.app.view(hopping);
  const followers = [view, await (await project.another()).view(view.id)].map((each) =>
    each.updates()[Symbol.asyncIterator](),
  );
  for (const updates of followers) expect((await updates.next()).value.rows[0].ticks).toBe(1);
  const { url } = await project.app.serve({ port: 0 });
  const events = await fetch(`${url}/v1/views/${view.id}`, { headers: { accept: "text/event-stream" } });
  await project.send(ticks(5000));
  expect((await events.text()).slice(-600)).toMatch(/event: failure\ndata: .*10,000 windows/);
  for (const updates of followers)
    await expect(updates.next()).rejects.toMatchObject(refusal(/10,000 windows/, "time"));

  await project.app.close();
  const restarted = await project.another();
  await expect(restarted.view(view.id)).rejects.toMatchObject(refusal(/10,000 windows/, "time"));
  expect(await restarted.query(total)).toMatchObject([{ ticks: 5001 }]);
  expect((await restarted.verify()).faults).toEqual([]);
});

test("a view that ran out of time is tried again only with a larger budget, or much later", async () => {
  const project = await projectWith(ticks(5000), { time: "1ms" });
  const tries = () => project.warnings.filter((warning) => /was stopped/.test(warning)).length;
  const expectRefusal = (app) =>
    expect(snapshotOf(app, counted)).rejects.toMatchObject(refusal(/longer than.* 1ms/, "time"));
  await expectRefusal(project.app);
  await expectRefusal(project.app);
  await expectRefusal(await project.another());
  expect(tries()).toBe(1);
  const raised = await project.another({ views: { budget: { time: "1m" } } });
  expect((await snapshotOf(raised, counted)).rows).toMatchObject([{ ticks: 5000 }]);

  const other = { ...counted, where: { price: 1 } };
  await expect(snapshotOf(project.app, other)).rejects.toThrow(/longer than/);
  await expect(project.app.view(other)).rejects.toThrow(/longer than/);
  project.clock.skip(viewRefusedMs + limits.leaseMs);
  await expect(project.app.view(other)).resolves.toHaveProperty("id");
});

test.each([
  ["many groups", { ...hopping, groupBy: ["symbol"] }],
  ["countDistinct", { ...hopping, aggregates: { symbols: { fn: "countDistinct", column: "symbol" } } }],
  ["quantile", { ...hopping, aggregates: { median: { fn: "quantile", column: "price", q: 0.5 } } }],
])("%s in hopping windows stop only that view: jobs, queries and other views go on", async (_, request) => {
  const project = await projectWith(
    ticks(2000, (at) => `S${at}`),
    { memory: "32MiB", disk: "8MiB" },
  );
  const ordinary = await project.app.view(counted);
  const refused = expect(snapshotOf(project.app, request)).rejects.toMatchObject({
    kind: "invalid",
    problem: expect.stringMatching(/its budget of (32 MiB of memory|8 MiB of disk)/),
  });
  await project.send([tick("A", 1)]);
  expect(await project.app.query(total)).toMatchObject([{ ticks: 2001 }]);
  await refused;
  expect((await ordinary.snapshot()).rows).toMatchObject([{ ticks: 2001 }]);
  expect(bytesStoredByViews(project)).toBe(0);
});

test("results too large to store are refused before they are uploaded", async () => {
  const project = await projectWith(
    ticks(1000, () => noise(1000)),
    { disk: "8MiB" },
  );
  await expect(snapshotOf(project.app, bySymbol)).rejects.toMatchObject(refusal(/more than the 1 MiB/, "disk"));
  expect(bytesStoredByViews(project)).toBe(0);
});

test("views that each fit can't upload more than the budget between them, and saved ones give way to new ones", async () => {
  const budgetBytes = 4 * 2 ** 20;
  const project = await projectWith(
    ticks(230, () => noise(1000)),
    { disk: budgetBytes },
  );
  const requestOf = (at) => ({ ...bySymbol, where: { price: { gt: -at } } });
  const ids = [];
  for (let at = 1; at <= 8; at++) {
    const view = await project.app.view(requestOf(at));
    expect((await view.snapshot()).rows).toHaveLength(230);
    ids.push(view.id);
  }
  expect(bytesStoredByViews(project)).toBeGreaterThan(0.8 * budgetBytes);
  await project.app.close();
  expect(bytesStoredByViews(project)).toBeLessThanOrEqual(budgetBytes);

  const restarted = await project.another();
  for (const at of [9, 10]) expect((await snapshotOf(restarted, requestOf(at))).rows).toHaveLength(230);
  await expect(restarted.view(ids[0])).rejects.toThrow(/There is no view/);
  expect((await snapshotOf(restarted, ids[7])).rows).toHaveLength(230);
});
