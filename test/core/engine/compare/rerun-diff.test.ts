import { job, stream, sum, t, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { describeRerun } from "../../../../app/cli/wording/rerun.ts";
import { testProject } from "../../project.ts";

const orders = stream("orders", { columns: { shop: t.string(), cents: t.int(), at: t.timestamp() }, time: "at" });
const day = (n: number): Date => new Date(Date.UTC(2026, 2, n));

/** The daily totals of the orders that are not of one size. */
const dailyWithout = (cents: number) =>
  job(
    "daily",
    orders
      .where((order) => order.cents.ne(cents))
      .window(tumbling("1d"))
      .groupBy("shop")
      .aggregate((order) => ({ total: sum(order.cents) })),
  );

test("a dry run lists the rows that the real one then changes, and changes nothing", async () => {
  const project = await testProject({ jobs: [dailyWithout(1)] });
  await project.app.append(orders, [
    { shop: "a", cents: 2, at: day(3) },
    { shop: "a", cents: 1, at: day(2) },
    { shop: "a", cents: 5, at: day(2) },
    { shop: "b", cents: 1, at: day(1) },
    { shop: "c", cents: 9, at: day(1) },
  ]);
  await project.run();
  const stored = await project.app.query("daily");
  const changed = await project.another({ jobs: [dailyWithout(2)] });
  const row = (n: number, shop: string, total: number) => ({ windowStart: day(n), windowEnd: day(n + 1), shop, total });

  const report = await changed.rerun("daily", { dryRun: true, diff: true });
  expect(report.rows).toEqual([
    { change: "added", before: null, after: row(1, "b", 1), columns: [] },
    { change: "changed", before: row(2, "a", 5), after: row(2, "a", 6), columns: ["total"] },
    { change: "removed", before: row(3, "a", 2), after: null, columns: [] },
  ]);
  expect(report).toMatchObject(await changed.rerun("daily", { dryRun: true }));
  expect(describeRerun(report)).toMatch(/changed .* a +5 → 6\n/);
  expect(await project.app.query("daily")).toEqual(stored);

  const { url } = await changed.serve({ port: 0 });
  const body = JSON.stringify({ dryRun: true, diff: true, from: day(2), limit: 1 });
  const headers = { "content-type": "application/json" };
  const reply = await fetch(`${url}/v1/jobs/daily/rerun`, { method: "POST", headers, body });
  expect(await reply.json()).toMatchObject({ added: 0, removed: 1, truncated: true, rows: [{ after: { total: 6 } }] });

  await expect(changed.rerun("daily", { diff: true })).rejects.toThrow("Add --dry-run");
  await expect(changed.rerun("daily", { dryRun: true, limit: 5 })).rejects.toThrow("Add --dry-run --diff");
  expect(await changed.rerun("daily")).toMatchObject({ added: 1, changed: 1, removed: 1 });
  expect(await changed.rerun("daily", { dryRun: true, diff: true })).toMatchObject({ rows: [], byDay: [] });
});
