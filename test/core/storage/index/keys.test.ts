import { job, stream, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { mayHoldKeys, mergeBounds } from "../../../../core/catalog/stream/key-bounds.ts";
import { testProject } from "../../project.ts";
import { hour } from "../../readings.ts";
import { setLimits } from "../../set-limits.ts";
import { coldProcess, tinyIndex } from "./history.ts";

test("bounds order whole numbers by value and text by its UTF-8, and a column without them rules nothing out", () => {
  const columns = { n: { kind: "bigint", nullable: false }, s: { kind: "string", nullable: false } } as const;
  const bounds = mergeBounds(columns, [
    { n: { least: "9", greatest: "10" }, s: { least: "a", greatest: "\uffff" } },
    { n: { least: "-3", greatest: "9007199254740993" }, s: { least: "b", greatest: "😀" } },
  ]);
  const holds = (column: string, ...values: string[]) => mayHoldKeys(columns, bounds, [{ column, values }]);
  expect([holds("n", "-3"), holds("n", "9007199254740993"), holds("n", "-4", "0"), holds("s", "😀")]).not.toContain(
    false,
  );
  expect([holds("n", "-4"), holds("n", "9007199254740994"), holds("s", "A"), holds("s", "😁")]).not.toContain(true);
  expect(mergeBounds(columns, [bounds, undefined])).toEqual({});
  expect(mayHoldKeys(columns, {}, [{ column: "n", values: ["-4"] }])).toBe(true);
});

test("a join's records of one key, and a view of one, fetch only the segments that may have it", async () => {
  setLimits(tinyIndex);
  const options = { time: "at", lateness: "0s" } as const;
  const orders = stream("orders", { columns: { id: t.int(), code: t.string(), at: t.timestamp() }, ...options });
  const payments = stream("payments", { columns: { order: t.int(), at: t.timestamp() }, ...options });
  const renamed = payments.select(({ order, at }) => ({ id: order, paidAt: at }));
  const paid = job("paid", orders.join("payment", renamed, { on: { id: "id" }, within: { after: "1h" } }));
  const project = await testProject({ streams: [orders, payments] });
  for (let at = 0; at < 6; at++) {
    const ids = [10 * at, 10 * at + 5];
    await project.app.append(
      orders,
      ids.map((id) => ({ id, code: `o-${at}-${id}`, at: hour(at) })),
    );
    await project.app.append(
      payments,
      ids.map((order) => ({ order, at: hour(at + 0.5) })),
    );
    await project.run();
    await project.app.archive();
  }
  await project.run();

  const { app, fetched } = await coldProcess(project, { jobs: [paid] });
  const stored = { state: "matched", tier: "archive", storedIn: expect.stringContaining("/segments/") };
  expect((await app.joins(paid, { key: "15" })).records).toMatchObject([stored, stored]);
  expect(fetched("segments")).toBe(2);
  for (const where of [{ code: "o-3-35" }, { id: { in: [35, 1000] } }]) {
    const view = await app.view({ stream: "orders", where, aggregates: { n: { fn: "count" } } });
    expect((await view.snapshot()).rows).toMatchObject([{ n: 1 }]);
    expect(fetched("segments")).toBe(3);
  }
});
