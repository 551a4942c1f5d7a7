import {
  approxDistinct,
  approxQuantile,
  avg,
  collect,
  count,
  countDistinct,
  defineAggregate,
  first,
  job,
  last,
  max,
  min,
  nthLargest,
  quantile,
  stddev,
  sum,
  t,
} from "continuum-pipeline";
import { beforeEach, expect, test } from "vitest";
import { oneProcessExecutor } from "../../cluster/one-process-executor.ts";
import { confirmAtOnce } from "../../confirm-at-once.ts";
import { eventually } from "../../counting.ts";
import { type Path, runBy } from "../../paths.ts";
import { testProject } from "../../project.ts";
import {
  brief,
  countExpired,
  expectSameAsKept,
  type Orders,
  order,
  orders,
  ordersIn,
  send,
  sendAndRun,
  totals,
  totalsOf,
} from "./orders.ts";

beforeEach(confirmAtOnce);

const kept = ordersIn("kept");
const both = ["orders", "kept"];
const twins = (name: string, flowOf) => [job(name, flowOf(orders)), job(`${name}-kept`, flowOf(kept))];

const inOrder = defineAggregate({
  returns: t.string(),
  start: () => "",
  add: (text, value: number) => `${text} ${value}`,
  finish: (text) => text,
});

function refusingSevens(row: { n: number | null }): boolean {
  if ((row.n ?? 0) % 7 === 0) throw new Error(`Not ${row.n}.`);
  return true;
}

const everyFunction = (flow: Orders) =>
  flow
    .filter(refusingSevens)
    .groupBy("region")
    .aggregate((row) => ({
      orders: count(),
      priced: count(row.price),
      n: sum(row.n),
      scaled: sum(row.big.mul(row.n)),
      big: sum(row.big),
      wide: sum(row.wide),
      price: sum(row.price),
      share: sum(row.share),
      meanBig: avg(row.big),
      meanWide: avg(row.wide),
      least: min(row.price),
      latest: max(row.at),
      second: nthLargest(row.big, 2),
      first: first(row.wide),
      last: last(row.price),
      prices: countDistinct(row.price),
      median: quantile(row.price, 0.5),
      spread: stddev(row.n),
      all: inOrder(row.n),
      listed: collect(row.price),
      aboutPrices: approxDistinct(row.price),
      aboutMedian: approxQuantile(row.price, 0.5),
    }));

test("every function stays exact, and every reject is there once, by each path as records expire", async () => {
  const project = await testProject({ jobs: twins("all", everyFunction) });
  const play = async (path: Path, rows: (number | object)[]) => {
    await send(project, rows, both);
    const taken = await runBy(project, path);
    await expectSameAsKept(project, "all");
    return taken;
  };
  await play("bulk", [1, 2, 3, 4, 5, 7, order(6, { n: 5000 }), order(8, { wide: `${"8".repeat(36)}.01` })]);
  // Most of this segment is overdue as soon as it is written, so it is trimmed.
  await play("bulk", [9, 10, 14, 40]);
  expect(await countExpired(project)).toBe(11);
  for (const [at, path] of (["tick", "push", "partials", "bulk"] as const).entries()) {
    await project.reopen({ loseCache: true });
    // The first of these is older than all that has expired.
    expect(await play(path, [order(0, { n: at + 1 }), 70 + 30 * at, 71 + 30 * at])).toEqual([path]);
  }
  expect(await countExpired(project)).toBe(21);
  expect((await project.app.query("all")).map((row) => row._status)).toEqual(Array(3).fill("provisional"));
  expect(await project.app.rerun("all")).toMatchObject({ added: 0, changed: 0, removed: 0 });
  await expectSameAsKept(project, "all");
  const { faults, jobs } = await project.app.verify();
  expect(faults).toEqual([]);
  expect(jobs.find(({ name }) => name === "all")).toMatchObject({ slicesChecked: 0, slicesNotChecked: 1 });
  expect(project.warnings.filter((warning) => !warning.includes("reject"))).toEqual([]);
});

test("a saved sum may pass 38 digits, and come back", async () => {
  const flowOf = (flow: Orders) =>
    flow.groupBy("region").aggregate((row) => ({
      orders: count(),
      wide: sum(row.wide),
      mean: avg(row.wide),
      prices: countDistinct(row.price),
      median: quantile(row.price, 0.5),
      spread: stddev(row.n),
    }));
  const project = await testProject({ jobs: twins("wide", flowOf) });
  const huge = `${"9".repeat(36)}.99`;
  const rounds = [
    [order(3, { wide: huge }), order(6, { wide: huge }), 1, order(2, { wide: null })],
    [40],
    [41],
    [order(42, { wide: `-${huge}` }), order(45, { wide: "-1.00" })],
  ];
  for (const rows of rounds) {
    await project.reopen();
    await send(project, rows, both);
    await project.run();
    await expectSameAsKept(project, "wide");
  }
  expect(await countExpired(project)).toBe(4);
  expect(await project.app.query("wide")).toContainEqual(
    expect.objectContaining({ region: "east", wide: `${"9".repeat(35)}8.99` }),
  );
});

test("a union before an aggregate, and steps after it, go on as each stream expires", async () => {
  const refunds = ordersIn("refunds", "20s");
  const counted = orders
    .union(refunds)
    .groupBy("region")
    .aggregate(() => ({ all: count() }));
  const busiest = totalsOf(orders)
    .join("both", counted, { on: { region: "region" }, within: { before: "forever" } })
    .where((row) => row.n.gt(0))
    .select((row) => ({ region: row.region, orders: row.both.all, n: row.n }))
    .top(1, { by: "orders" });
  const project = await testProject({ jobs: [job("busiest", busiest)] });
  for (const rows of [[1, 3, 6], [40], [70]]) {
    await send(project, rows, ["orders", "refunds"]);
    await project.run();
  }
  await project.reopen({ loseCache: true });
  await sendAndRun(project, [71]);
  expect([await countExpired(project), await countExpired(project, "refunds")]).toEqual([4, 4]);
  expect(brief(await project.app.query("busiest"))).toEqual(["west 6 111 provisional"]);
  expect(project.warnings).toEqual([]);
});

test("a live run goes on through expiry, alone and with shards", async () => {
  const overall = orders
    .filter(() => true)
    .groupBy()
    .aggregate((row) => ({ orders: count(), n: sum(row.n) }));
  const freshness = [{ every: "0ms" as const }];
  const sharded = [
    job("by-key", totalsOf(orders), { shards: 3, freshness }),
    job("overall", overall, { shards: 2, freshness }),
  ];
  const project = await testProject({ jobs: [totals, ...sharded], executor: oneProcessExecutor() });
  await sendAndRun(project, [1, 2, 3]);
  const expectTotals = async (expected: string[], overall: string) => {
    for (const name of ["totals", "by-key"])
      await eventually(async () => brief(await project.app.query(name))).toEqual(
        expected.map((row) => `${row} provisional`),
      );
    await eventually(async () => brief(await project.app.query("overall"))).toEqual([
      `undefined ${overall} provisional`,
    ]);
  };
  await project.live(async () => {
    await send(project, [40]);
    await eventually(() => countExpired(project)).toBe(3);
    await send(project, [41, 42]);
    await expectTotals(["east 2 45", "null 2 43", "west 2 41"], "6 129");
    for (const { name } of sharded)
      expect(await project.app.rerun(name)).toMatchObject({ added: 0, changed: 0, removed: 0 });
  });
  expect(project.warnings).toEqual([]);
});
