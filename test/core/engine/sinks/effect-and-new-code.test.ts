import { calendar, effect, type JobOptions, job, stream, sum, t } from "continuum-pipeline";
import { describe, expect, test } from "vitest";
import { Deployment } from "../../deployment.ts";

const columns = { customer: t.string(), qty: t.int(), at: t.timestamp() };
const used = (customer: string, at: string, qty = 1) => ({ customer, qty, at });
const november = [used("ann", "2025-11-10"), used("bob", "2025-11-12"), used("cy", "2025-11-14")];
const december = [used("ann", "2025-12-05")];

interface Code {
  readonly price: number;
  readonly columns?: object;
  readonly zones?: readonly string[];
  readonly options?: JobOptions<never>;
  /** Prices each record in a `process` step. */
  readonly hasState?: boolean;
}

/** A project that has billed November, and a way to deploy other code to it. */
async function billed(first: Code, when: "always" | "complete" = "complete") {
  const deployment = new Deployment();
  const calls: string[] = [];
  const table = new Map<string, unknown>();
  const bill = effect("bill", { when }, ({ customer, total, windowEnd }) => {
    calls.push(`${customer} ${total}${windowEnd > new Date("2025-12-15") ? " in December" : ""}`);
  });
  const mirror = {
    kind: "sink",
    name: "mirror",
    connect: async () => ({
      async deliver({ changes }) {
        for await (const batch of changes) for (const { id, row } of batch) table.set(id, row?.total);
      },
      async close() {},
    }),
  };
  const deploy = ({ price, zones = ["UTC"], options, hasState, ...code }: Code) => {
    const usage = stream("usage", { columns: { ...columns, ...code.columns }, time: "at" });
    const priced = hasState
      ? usage.process("price", {
          key: "customer",
          columns: { customer: t.string(), cents: t.int() },
          onEvent: ({ customer, qty }, _, emit) => emit({ customer, cents: qty * price }),
        })
      : usage.select((row) => ({ customer: row.customer, cents: row.qty.mul(price) }));
    const [flow, ...others] = zones.map((zone) =>
      priced
        .window(calendar("month", { zone }))
        .groupBy("customer")
        .aggregate((row) => ({ total: sum(row.cents) })),
    );
    const all = others.length > 0 ? flow.union(...others) : flow;
    return deployment.open({ jobs: [job("invoices", all, { version: price, sinks: [bill, mirror], ...options })] });
  };
  const app = await deploy(first);
  await app.append("usage", [...november, ...december]);
  await app.run({ once: true });
  expect(calls.splice(0)).toEqual(expect.arrayContaining(["ann 10", "bob 10", "cy 10"]));
  return { app, deploy, calls, table, deployment };
}

const totalsOf = async (app) => (await app.query("invoices")).map(({ total, _status }) => `${total} ${_status}`);

test("a new price changes no complete row of a union of months in two zones", async () => {
  const zones = ["America/Los_Angeles", "Pacific/Auckland"];
  const { deploy, calls } = await billed({ price: 10, zones });
  const next = await deploy({ price: 20, zones });
  await next.run({ once: true });
  expect(await totalsOf(next)).toEqual([...Array(6).fill("10 outdated"), "20 provisional", "20 provisional"]);
  expect(calls).toEqual([]);
});

test.each(["the log", "the archive", "the archive, decoded again before the job starts"])(
  "a new price with a column that the job doesn't use changes no complete row of records in %s",
  async (tier) => {
    const { app, deploy, calls } = await billed({ price: 10 });
    if (tier === "the archive") await app.archive();
    const next = await deploy({ price: 20, columns: { coupon: t.string().nullable() } });
    if (tier.endsWith("starts")) await next.archive();
    await next.run({ once: true });
    await next.run({ once: true });
    expect(await totalsOf(next)).toEqual([...Array(3).fill("10 outdated"), "20 provisional"]);
    expect(calls).toEqual([]);
  },
);

describe.each([
  ["an aggregate", {}],
  ["a process step", { hasState: true }],
])("after a new price in %s, one late record makes one call", (_, kind) => {
  const late = [used("bob", "2025-11-20", 2)];

  test("and a table takes every new price", async () => {
    const { deploy, calls, table } = await billed({ ...kind, price: 10 });
    const next = await deploy({ ...kind, price: 20 });
    await next.run({ once: true });
    await next.append("usage", late);
    await next.run({ once: true });
    expect(calls.splice(0)).toEqual(["bob 60"]);
    expect([...table.values()].sort()).toEqual([20, 20, 20, 60]);
    await next.append("usage", [used("cy", "2025-11-21")]);
    await next.run({ once: true });
    expect(calls).toEqual(["cy 40"]);
  });

  test.each([
    ["the deploy", {}],
    ["a rebuild", { onChange: "rebuild" }],
  ] as const)("if it comes with %s", async (_, options) => {
    const { deploy, calls } = await billed({ ...kind, price: 10 });
    const next = await deploy({ ...kind, price: 20, options });
    await next.append("usage", late);
    await next.run({ once: true });
    expect(calls).toEqual(["bob 60"]);
  });

  test("if a re-run is the first to take it in", async () => {
    const { deploy, calls, deployment } = await billed({ ...kind, price: 10 });
    const reader = await deployment.open({ streams: [stream("usage", { columns, time: "at" })] });
    await reader.append("usage", late);
    await reader.run({ once: true });
    const next = await deploy({ ...kind, price: 20 });
    expect(await next.rerun("invoices")).toMatchObject({ changed: 4 });
    await next.run({ once: true });
    expect(calls).toEqual(["bob 60"]);
  });
});

test("an effect that hears of open rows is not called when only their code changes", async () => {
  const { deploy, calls } = await billed({ price: 10 }, "always");
  const next = await deploy({ price: 20 });
  await next.append("usage", [used("bob", "2025-12-06")]);
  await next.run({ once: true });
  expect(calls).toEqual(["bob 20 in December"]);
});

test("a month that was open at the deploy is billed once, at the new price, when it closes", async () => {
  const { deploy, calls } = await billed({ price: 10 });
  const next = await deploy({ price: 20 });
  await next.run({ once: true });
  await next.advance("usage", "2026-01-02");
  await next.run({ once: true });
  expect(calls).toEqual(["ann 20 in December"]);
});

test.each([10, 20])("a reject that new columns accept makes one call, at a price of %i", async (price) => {
  const strict = { code: t.int().nullable() };
  const { app, deploy, calls, deployment } = await billed({ price: 10, columns: strict });
  const loose = { code: t.string().nullable() };
  const writer = await deployment.open({
    streams: [stream("usage", { columns: { ...columns, ...loose }, time: "at" })],
  });
  await writer.append("usage", [{ ...used("bob", "2025-11-20"), code: "x" }]);
  await app.run({ once: true });
  await app.archive();
  expect((await app.rejects("usage")).total).toBe(1);
  const next = await deploy({ price, columns: loose });
  await next.run({ once: true });
  expect(calls).toEqual([`bob ${2 * price}`]);
});
