import { dirname } from "node:path";
import { expect, test } from "vitest";
import { count, job, stream, t, tumbling } from "../../../../../app/index.ts";
import { project } from "../project.ts";

const columns = {
  id: t.int(),
  at: t.timestamp(),
  price: t.decimal(10, 2),
  extra: t.json(),
  items: t.list(t.struct({ code: t.string(), seen: t.timestamp(), more: t.json() })),
};
const orders = stream("orders", { columns, time: "at" });
const counts = job(
  "counts",
  orders
    .groupBy("id")
    .window(tumbling("1d"))
    .aggregate(() => ({ orders: count() })),
);

const at = new Date("2024-03-01T09:05:00.123Z");
const order = (id: number) => ({ id, at, price: "1.50", extra: { id }, items: [{ code: "é", seen: at, more: [id] }] });

test("the tables that one project publishes load into another, with a job's corrections applied", async () => {
  const source = await project({ streams: [orders], jobs: [counts], iceberg: true });
  await source.continuum.append(
    "orders",
    Array.from({ length: 40 }, (_, id) => order(id)),
  );
  await source.continuum.run({ once: true });
  await source.continuum.append("orders", [order(7)]);
  const written = await source.rows();
  const metadataOf = async (name: string) => (await source.continuum.catalog(name)).iceberg.metadataLocation;

  const results = stream("results", {
    columns: { id: t.int(), orders: t.int(), at: t.timestamp().from("_time") },
    time: "at",
  });
  const target = await project({ streams: [orders, results] });
  await target.continuum.ingest("orders", await metadataOf("orders"), { archive: true });
  const sorted = (rows) => rows.toSorted((a, b) => a.id - b.id);
  expect(sorted(await target.rows())).toEqual(sorted(written));

  const folder = dirname(dirname(await metadataOf("counts")));
  const report = await target.continuum.ingest("results", folder, { archive: true });
  expect(report.files[0].notes).toContain("Position deletes removed 1 of the 41 rows in its data files.");
  const totals = (rows) => sorted(rows).map(({ id, orders }) => [id, orders]);
  expect(totals(await target.continuum.query("results"))).toEqual(totals(await source.continuum.query("counts")));
});
