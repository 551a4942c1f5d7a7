import {
  avg,
  count,
  countDistinct,
  hopping,
  job,
  quantile,
  session,
  stddev,
  stream,
  sum,
  t,
  tumbling,
} from "continuum-pipeline";
import { expect, onTestFinished, test, vi } from "vitest";
import { Session } from "../../../core/sql/session.ts";
import { FileCache } from "../../../core/storage/cache/file-cache.ts";
import { testProject } from "../project.ts";

// What one more record costs a job that is already running. A statement, a file or a second commit is a fixed cost that
// every tick would pay.

const columns = { id: t.int(), region: t.string(), cents: t.int(), at: t.timestamp() };
const [orders, payments] = ["orders", "payments"].map((name) => stream(name, { columns, time: "at", lateness: "1m" }));
const start = Date.parse("2026-06-01T00:00:00Z");
const record = (id) => ({ id, region: `r${id % 2}`, cents: 100 + id, at: new Date(start + 10 * id) });
const byRegion = (flow, window = tumbling("1m")) => flow.window(window).groupBy("region");

const flows = {
  "row steps": orders.where((order) => order.cents.gt(0)).select((order) => ({ double: order.cents.mul(2) })),
  aggregates: byRegion(orders).aggregate(({ cents }) => ({
    orders: count(),
    total: sum(cents),
    mean: avg(cents),
    prices: countDistinct(cents),
    median: quantile(cents, 0.5),
    spread: stddev(cents),
  })),
  "hopping windows": byRegion(orders, hopping("1m", "20s")).aggregate(() => ({ orders: count() })),
  sessions: byRegion(orders, session("1m")).aggregate(() => ({ orders: count() })),
  union: orders.union(payments),
  "a join, of which one field is read": byRegion(
    orders.join("payment", payments, { on: { id: "id" }, within: { after: "15m" }, type: "left" }),
  ).aggregate((order) => ({ orders: count(), paid: count(order.payment.cents) })),
  process: orders.process("spend", {
    key: "region",
    columns: { spent: t.int() },
    onEvent(order, state, emit) {
      state.set("spent", (state.get("spent") ?? 0) + order.cents);
      emit({ spent: state.get("spent") });
    },
  }),
};

/** A live job whose sink, and whose ports, count what is done to them. */
async function meteredJob(flow) {
  const meter = { deliveries: 0, commits: 0, uploads: 0 };
  const sink = {
    kind: "sink",
    name: "counter",
    connect: async () => ({
      async deliver({ changes }) {
        for await (const batch of changes) if (batch.length > 0) meter.deliveries++;
      },
      async close() {},
    }),
  };
  const catalog = (real) => ({
    commit(since, decide, above) {
      const counted = (changes, stamp) => {
        const entries = decide(changes, stamp);
        // Leases and a sink's cursor are committed at their own pace, however many ticks there are.
        if (entries.some(({ collection }) => !/^(lease|sink)/.test(collection))) meter.commits++;
        return entries;
      };
      return real.commit(since, counted, above);
    },
  });
  const store = (real) => ({
    put(...args) {
      meter.uploads++;
      return real.put(...args);
    },
  });
  const jobs = [job("metered", flow, { sinks: [sink] })];
  const project = await testProject({ jobs, streams: [orders, payments], faults: { catalog, store } });
  const send = async (id) => {
    const before = meter.deliveries;
    await project.log.append("orders", [[{ partition: 0, value: JSON.stringify(record(id)) }]]);
    await expect.poll(() => meter.deliveries, { timeout: 20_000, interval: 2 }).toBeGreaterThan(before);
  };
  return { project, meter, send };
}

test.each(Object.keys(flows))("a warm tick of %s is one commit, with no statement and no file", async (name) => {
  const { project, meter, send } = await meteredJob(flows[name]);
  await project.app.append(orders, [record(0)]);
  await project.app.append(payments, [0, 1, 2, 5, 7].map(record));
  const statements = vi.spyOn(Session.prototype, "run");
  const files = vi.spyOn(FileCache.prototype, "newPath");
  onTestFinished(() => vi.restoreAllMocks());

  // Bulk work takes both, which shows that they are being counted.
  await project.run();
  await project.app.archive();
  expect(statements).toHaveBeenCalled();
  expect(files).toHaveBeenCalled();

  await project.live(async () => {
    for (const id of [1, 2, 3]) await send(id);
    vi.clearAllMocks();
    Object.assign(meter, { commits: 0, uploads: 0 });
    for (const id of [4, 5, 6, 7, 8]) await send(id);
    expect(statements.mock.calls).toEqual([]);
    expect(files.mock.calls).toEqual([]);
    expect(meter).toMatchObject({ commits: 5, uploads: 0 });
  });
  expect(project.warnings).toEqual([]);
});
