import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { limits } from "../../../core/base/limits.ts";
import { columnsOnly, testProject } from "../project.ts";
import { start, tick, ticksIn } from "./ticks.ts";

const [east, west] = ["east", "west"].map((name) => ticksIn(name));
const third = {
  stream: "east",
  groupBy: ["symbol"],
  aggregates: { third: { fn: "nthLargest", column: "price", n: 3 } },
};
const rowsOf = async (view) => (await view.snapshot()).rows.map(columnsOnly);

async function send(project, stream, ...rows) {
  await project.app.append(stream, rows);
  await project.run();
}

test("a view's changes begin with all of its rows, and then have only those that differ", async () => {
  const project = await testProject({ streams: [east] });
  await send(project, east, tick("A", 5, 10), tick("B", 1, 11));
  const view = await project.app.view({ stream: "east", groupBy: ["symbol"], aggregates: { ticks: { fn: "count" } } });
  const changes = view.changes()[Symbol.asyncIterator]();
  const first = (await changes.next()).value;
  expect(first).toMatchObject({ reset: true, upserts: [{ symbol: "A" }, { symbol: "B" }], deletes: [] });

  await send(project, east, tick("B", 2, 11));
  let next = (await changes.next()).value;
  // The status is `stale` until the view has the record, and a change of status changes every row.
  while (!next.upserts.some(({ ticks }) => ticks === 2)) next = (await changes.next()).value;
  expect(next).toMatchObject({ reset: false, deletes: [] });
  expect(next.upserts.at(-1)).toMatchObject({ symbol: "B", ticks: 2, _id: first.upserts[1]._id });
  await changes.return();
});

test("a view covers both tiers, and follows new and late records", async () => {
  const project = await testProject({ streams: [east] });
  await send(project, east, tick("A", 5, 10), tick("A", 9, 11), tick("B", 1, 12));
  await project.app.archive({ trim: true });
  await send(project, east, tick("A", 7, 13));
  const view = await project.app.view(third);
  expect(await rowsOf(view)).toEqual([
    { symbol: "A", third: 5 },
    { symbol: "B", third: null },
  ]);
  const updates = view.updates()[Symbol.asyncIterator]();
  expect((await updates.next()).value).toMatchObject({ status: "provisional", truncated: false });
  await send(project, east, tick("A", 8, -500));
  expect((await rowsOf(view))[0]).toEqual({ symbol: "A", third: 7 });
  await expect.poll(async () => (await updates.next()).value.rows[0].third).toBe(7);
  await updates.return();
  expect((await project.app.status()).jobs).toEqual([]);
  expect((await project.app.verify()).faults).toEqual([]);
});

test("a view has sketches and lists", async () => {
  const project = await testProject({ streams: [east] });
  await send(project, east, tick("A", 1001, 10), tick("B", 9, 12));
  const view = await project.app.view({
    stream: "east",
    aggregates: {
      symbols: { fn: "approxDistinct", column: "symbol" },
      dearest: { fn: "approxQuantile", column: "price", q: 1 },
      prices: { fn: "collect", column: "price" },
    },
  });
  expect(await rowsOf(view)).toEqual([{ symbols: 2, dearest: 1000, prices: [1001, 9] }]);
  await send(project, east, tick("C", 2007, 11));
  expect(await rowsOf(view)).toEqual([{ symbols: 3, dearest: 2008, prices: [1001, 2007, 9] }]);
});

test("a view has a filter, a window, a start and several streams", async () => {
  const project = await testProject({ streams: [east, west] });
  await send(
    project,
    east,
    tick("A", 5, 1, 1n),
    tick("A", 9, 61, 2n ** 60n),
    tick("C", 9, 62, 1n),
    tick("A", 1, 63, 1n),
    tick("B", 2, 200, 1n),
  );
  await send(project, west, tick("B", 4, 70, 3n), tick("B", 4, 71), tick("B", 6, 200, 0n));
  const view = await project.app.view({
    stream: ["west", "east"],
    where: { symbol: { in: ["A", "B"] }, price: { gt: 1.5 }, size: { gte: "1" } },
    groupBy: ["stream"],
    window: "1m",
    from: new Date(start + 30_000),
    aggregates: { ticks: { fn: "count" }, size: { fn: "sum", column: "size" } },
  });
  const { rows } = await view.snapshot();
  expect(
    rows.map(({ windowStart, stream, ticks, size, _status }) => [
      (windowStart - start) / 1000,
      stream,
      ticks,
      size,
      _status,
    ]),
  ).toEqual([
    [60, "east", 1, 2n ** 60n, "complete"],
    [60, "west", 1, 3n, "complete"],
    [180, "east", 1, 1n, "provisional"],
  ]);
});

test("requests that mean the same share a view, in any process", async () => {
  const project = await testProject({ streams: [east, west] });
  const [count, top] = [{ fn: "count" }, { fn: "max", column: "price" }];
  const one = {
    stream: ["east", "west"],
    where: { symbol: "A", price: { gt: 1, lt: 9 } },
    groupBy: ["symbol", "price"],
    window: "1m",
    aggregates: { count, top },
  };
  const same = {
    aggregates: { top, count },
    window: { width: "60s" },
    groupBy: ["price", "symbol", "price"],
    where: { price: { lt: 9, gt: 1 }, symbol: { in: ["A"] } },
    stream: ["west", "east"],
  };
  const [first, second] = [await project.app.view(one), await (await project.another()).view(same)];
  expect(second.id).toBe(first.id);
  expect((await project.app.view({ ...one, window: "2m" })).id).not.toBe(first.id);
  await send(project, west, tick("A", 5));
  expect(await rowsOf(second)).toMatchObject([{ count: 1, top: 5 }]);
  expect(await rowsOf(first)).toEqual(await rowsOf(second));
});

test("an idle view is saved and dropped, and resumes without reading its history again", async () => {
  const fetched = [];
  const store = (real) => ({ get: (key, file) => fetched.push(key) && real.get(key, file) });
  const project = await testProject({ streams: [east], faults: { store } });
  const big = 2n ** 61n + 1n;
  await send(project, east, tick("A", 5, 0, big), tick("A", 9, 1, big), tick("A", 7, 2));
  await project.app.archive({ trim: true });
  const aggregates = {
    ...third.aggregates,
    size: { fn: "sum", column: "size" },
    opening: { fn: "first", column: "price" },
  };
  const view = await project.app.view({ ...third, aggregates });
  await view.snapshot();
  const { url } = await project.app.serve({ port: 0 });
  const inMemory = async () => /^continuum_views (\d+)/m.exec(await (await fetch(`${url}/metrics`)).text())[1];
  expect(await inMemory()).toBe("1");
  project.clock.skip(limits.viewIdleMsDefault);
  await expect.poll(inMemory, { timeout: 30_000 }).toBe("0");

  await send(project, east, tick("A", 8, 3, 1n));
  rmSync(join(project.directory, "cache", "objects"), { recursive: true });
  fetched.length = 0;
  expect(await rowsOf(view)).toEqual([{ symbol: "A", third: 7, size: 2n * big + 1n, opening: 5 }]);
  await project.reopen({ loseCache: true });
  await send(project, east, tick("A", 10, 4));
  expect(await rowsOf(await project.app.view(view.id))).toMatchObject([{ third: 8 }]);
  expect(fetched.filter((key) => key.startsWith("streams/"))).toEqual([]);
});

test("a view that nobody has asked about for a month is deleted", async () => {
  const project = await testProject({ streams: [east] });
  await send(project, east, tick("A", 5));
  const view = await project.app.view(third);
  await view.snapshot();
  await project.reopen();
  project.clock.skip(limits.viewKeepMs + 1);
  await project.app.view({ ...third, groupBy: [] });
  await expect(project.app.view(view.id)).rejects.toThrow(/There is no view/);
});

test("a view with too many rows gives the newest, and says so", async () => {
  const project = await testProject({ streams: [east] });
  await send(project, east, ...Array.from({ length: limits.viewRowsMax + 5 }, (_, at) => tick("A", at, at)));
  const view = await project.app.view({
    stream: "east",
    window: "1s",
    aggregates: { p: { fn: "max", column: "price" } },
  });
  const ends = async () => {
    const { rows, truncated } = await view.snapshot();
    return [rows.length, rows[0].p, rows.at(-1).p, truncated];
  };
  expect(await ends()).toEqual([limits.viewRowsMax, 5, limits.viewRowsMax + 4, true]);
  await send(project, east, tick("A", -1, 1e6), tick("A", 77, 0));
  expect(await ends()).toEqual([limits.viewRowsMax, 6, -1, true]);
});

test("a request is data: its text is never SQL, and what is wrong with it is named", async () => {
  const project = await testProject({ streams: [east] });
  const hostile = `'; DROP TABLE x; --"`;
  await send(project, east, tick(hostile, 5), tick("A", 6));
  const view = await project.app.view({
    stream: "east",
    where: { symbol: hostile },
    aggregates: { [hostile]: { fn: "count" } },
  });
  expect(await rowsOf(view)).toEqual([{ [hostile]: 1 }]);
  for (const [change, problem] of [
    [{ stream: "north" }, /no stream called "north"/],
    [{ groupBy: ["constructor"] }, /no column "constructor"/],
    [{ where: "price > 1" }, /"where" is wrong/],
    [{ where: { price: { sql: "1" } } }, /"where.price" is wrong/],
    [{ where: { price: "dear" } }, /Column "price"/],
    [{ where: { price: { contains: "1" } } }, /needs a string/],
    [{ window: "soon" }, /"soon"/],
    [{ aggregates: {} }, /"aggregates" is wrong/],
    [{ aggregates: { x: { fn: "read_csv", column: "price" } } }, /"aggregates.x.fn" is wrong/],
    [{ aggregates: { x: { fn: "sum", column: "symbol" } } }, /sum needs a number/],
    [{ aggregates: { _id: { fn: "count" } } }, /_id/],
    [{ having: 1 }, /having/],
  ])
    await expect(project.app.view({ ...third, ...change })).rejects.toMatchObject({
      kind: "invalid",
      problem: expect.stringMatching(problem),
    });
});
