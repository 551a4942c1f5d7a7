import {
  avg,
  count,
  countDistinct,
  type Flow,
  hopping,
  job,
  max,
  nthLargest,
  stream,
  sum,
  t,
  tumbling,
} from "continuum-pipeline";
import { expect, test } from "vitest";
import { type Path, pathsTaken, runBy } from "../../paths.ts";
import { testProject } from "../../project.ts";

const hour = 3_600_000;
const columns = { id: t.int(), cents: t.int() };
const options = { columns: { at: t.timestamp(), ...columns }, time: "at", lateness: "0s" } as const;
const [orders, payments] = [stream("orders", options), stream("payments", options)];
const byId = { on: { id: "id" }, within: { after: "48h" }, type: "left" } as const;

function records(from: number, length: number, timeOf: (id: number) => number = (id) => id) {
  return Array.from({ length }, (_, at) => ({
    at: new Date(timeOf(from + at)),
    id: from + at,
    cents: (from + at) % 97,
  }));
}

type Sales = Flow<{ id: number; cents: number }>;

test.each<[string, (orders: Sales, payments: Sales) => Flow<never>]>([
  [
    "a sum",
    (a) => a.window(tumbling("1h")).aggregate((row) => ({ n: count(), total: sum(row.cents), mean: avg(row.cents) })),
  ],
  [
    "a rank",
    (a) =>
      a.window(hopping("1h", "20m")).aggregate((row) => ({ most: max(row.cents), third: nthLargest(row.cents, 3) })),
  ],
  ["a group over all time", (a) => a.groupBy("cents").aggregate((row) => ({ n: countDistinct(row.id) }))],
  ["a join", (a, b) => a.join("payment", b, byId)],
  [
    "a join and then a count",
    (a, b) =>
      a
        .join("payment", b, byId)
        .window(tumbling("1h"))
        .aggregate((row) => ({ paid: count(row.payment.id) })),
  ],
])("once warm, %s costs only its new records", async (_, build) => {
  let calls = 0;
  const counted = (source: typeof orders): Sales =>
    source.map(columns, (row) => {
      calls++;
      return row;
    });
  const subject = job("subject", build(counted(orders), counted(payments)));
  const project = await testProject({ jobs: [subject], streams: [payments] });
  const add = async (from: number, length: number, path: Path): Promise<number> => {
    calls = 0;
    await project.app.append(orders, records(from, length));
    await project.app.append(
      payments,
      records(from - 500, length, (id) => id + 500),
    );
    expect(await runBy(project, path)).toEqual([path]);
    return calls;
  };
  expect(await add(1000, 2000, "bulk")).toBeGreaterThanOrEqual(2000);
  await add(3000, 10, "push");
  for (const [at, path] of (["push", "tick", "push"] as const).entries())
    expect(await add(3010 + 10 * at, 10, path)).toBeLessThanOrEqual(20);
  expect(await project.app.rerun(subject)).toMatchObject({ added: 0, changed: 0, removed: 0 });
});

test("many new records go into a group over all time as partials, and its history is read only to fill the state", async () => {
  let calls = 0;
  const counted = orders.map(columns, (row) => {
    calls++;
    return row;
  });
  const subject = job(
    "subject",
    counted.groupBy("cents").aggregate((row) => ({ n: count(), last: max(row.id) })),
  );
  const project = await testProject({ jobs: [subject] });
  const add = async (from: number, length: number) => {
    calls = 0;
    await project.app.append(orders, records(from, length));
    return { paths: await pathsTaken(() => project.run()), calls };
  };
  await add(0, 15_000);
  expect(await add(15_000, 2500)).toEqual({ paths: ["partials"], calls: 17_500 });
  expect(await add(17_500, 2500)).toEqual({ paths: ["partials"], calls: 2500 });
  expect(await project.app.rerun(subject)).toMatchObject({ added: 0, changed: 0, removed: 0 });
});

test.each(["all", "first", "latest"] as const)(
  "re-running one hour of a 48-hour join that picks %s gives exactly that hour of a full run",
  async (pick) => {
    const paid = job("paid", orders.join("payment", payments, { ...byId, pick }));
    const placed = records(0, 600, (id) => id * 600_000);
    // Delays from -1 to 49 hours: outside the range, on both its ends, and within it.
    const settled = [7, 11].flatMap((stride) =>
      records(0, 600, (id) => id * 600_000 + (((id * stride) % 51) - 1) * hour),
    );
    const [full, part] = [await testProject({ jobs: [paid] }), await testProject({ streams: [orders, payments] })];
    for (const { app } of [full, part]) {
      await app.append(orders, placed);
      await app.append(payments, settled.slice(0, 900));
      await app.run({ once: true });
      await app.archive({ trim: true });
      await app.append(payments, settled.slice(900));
      await app.run({ once: true });
    }
    const range = { from: 50 * hour, to: 51 * hour };
    const expected = await full.app.query(paid, range);
    expect(expected.filter((row) => row.payment !== null).length).toBeGreaterThanOrEqual(6);

    await part.app.close();
    const app = await part.another({ jobs: [paid] });
    expect(await app.rerun(paid, range)).toMatchObject({ added: expected.length, changed: 0, removed: 0 });
    expect(await app.query(paid)).toEqual(expected);
    expect(await full.app.rerun(paid, range)).toMatchObject({ added: 0, changed: 0, removed: 0 });
  },
);
