/** A project with a join, an aggregate, and a process step with a key of two columns. */
export const shopConfig = `
import { count, defineConfig, job, stream, t, tumbling } from "continuum-pipeline";

const orders = stream("orders", {
  columns: { id: t.int(), shop: t.string(), amount: t.decimal(10, 2), at: t.timestamp() },
  time: "at",
  lateness: "0s",
});
const payments = stream("payments", { columns: { id: t.int(), at: t.timestamp() }, time: "at", lateness: "0s" });

const hourly = job("hourly", orders.window(tumbling("1h")).aggregate(() => ({ orders: count() })));
const paid = job("paid", orders.join("payment", payments, { on: { id: "id" }, within: { after: "1h" }, type: "left" }));
const seen = job("seen", orders.process("tally", {
  key: ["shop", "id"],
  columns: { id: t.int() },
  onEvent({ id, amount }, state, emit) {
    if (Number(amount) < 0) throw new Error("a refund");
    state.set("amount", amount);
    emit({ id });
  },
}));

export default defineConfig({ jobs: [hourly, paid, seen] });
`;

export const jsonLines = (rows: readonly object[]): string => rows.map((row) => `${JSON.stringify(row)}\n`).join("");

/** A time on the shop's one day. */
export const at = (clock: string): string => `2024-03-01T${clock}:00.000Z`;
