import { type Json, stream, t } from "continuum-pipeline";
import { rowsAre } from "./same-rows.ts";

const orders = stream("orders", {
  columns: { at: t.timestamp(), lines: t.list(t.struct({ sku: t.string() })).nullable() },
  time: "at",
});
const events = stream("events", { columns: { at: t.timestamp(), body: t.json() }, time: "at" });

rowsAre<{ at: Date; line: { sku: string } }>()(orders.unnest("lines", { as: "line" }));
rowsAre<{ at: Date; lines: { sku: string }; n: number }>()(orders.unnest("lines", { position: "n" }));
rowsAre<{ at: Date; line: { sku: string } | null; n: number | null }>()(
  orders.unnest("lines", { as: "line", position: "n", keepEmpty: true }),
);
rowsAre<{ at: Date; body: Json }>()(events.unnest("body"));

// @ts-expect-error A time has no items.
orders.unnest("at");
// @ts-expect-error The item has taken the list's place.
orders.unnest("lines", { as: "line" }).select((row) => ({ all: row.lines }));
