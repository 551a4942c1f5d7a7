import { debezium, job, stream, t, table } from "continuum-pipeline";
import { describe, expect, test } from "vitest";
import { runBy } from "../../core/paths.ts";
import { testProject } from "../../core/project.ts";
import { envelope, placeholder, changedAt as start, toJson } from "./messages.ts";

const customers = table("customers", {
  format: debezium(),
  columns: { id: t.int(), notes: t.string().nullable(), at: t.timestamp().fromTimestamp() },
  key: "id",
  time: "at",
});

const written = (op: string, id: number, notes: string, ms: number) => ({
  key: toJson({ id }),
  value: toJson(envelope(op, { after: { id, notes } }, start + ms)),
});
const deleted = (id: number, ms: number) => ({ key: toJson({ id }), value: toJson(envelope("d", {}, start + ms)) });

const orders = stream("orders", { columns: { customer: t.int(), at: t.timestamp() }, time: "at" });
const current = job(
  "current",
  customers.select(({ id, notes }) => ({ id, notes })),
);
const noted = job(
  "noted",
  orders
    .join("buyer", customers, { on: { customer: "id" }, type: "left" })
    .select((order) => ({ at: order.at, notes: order.buyer.notes })),
);

describe.each(["tick", "bulk"] as const)("by %s", (path) => {
  /** The table's rows, and what orders of customer 1 at some times find, when each message comes in a run of its own. */
  async function after(messages: { key?: string; value: string }[], orderedAt: number[]) {
    const project = await testProject({ jobs: [current, noted] });
    await project.app.append(
      orders,
      orderedAt.map((ms) => ({ customer: 1, at: start + ms })),
    );
    for (const message of messages) {
      await project.log.append("customers", [[message]]);
      await runBy(project, path);
    }
    const rowsOf = async (name) => (await project.app.query(name)).map(({ id, notes }) => [id, notes]);
    expect(await rowsOf("current")).toEqual(await rowsOf("customers"));
    return { rows: await rowsOf("customers"), found: (await project.app.query(noted)).map(({ notes }) => notes) };
  }

  // Debezium dates a snapshot some time after the moment that it shows, and then sends the changes since that moment.
  test("a change that follows a snapshot's row in the log replaces it, though its time is earlier", async () => {
    const snapshot = [written("r", 1, "old", 500), written("r", 2, "old", 500)];
    expect(await after([...snapshot, written("u", 1, "new", 10), deleted(2, 20)], [5, 15, 600])).toEqual({
      rows: [[1, "new"]],
      found: ["old", "new", "new"],
    });
  });

  test("a row that moves to a key never takes an unchanged value from a row that was truncated", async () => {
    const truncate = { value: toJson(envelope("t", {}, start + 1)) };
    const moved = [written("c", 2, "mine", 2), deleted(2, 3), written("c", 1, placeholder, 3)];
    expect(await after([written("c", 1, "another's", 0), truncate, ...moved], [0, 10])).toEqual({
      rows: [[1, null]],
      found: ["another's", null],
    });
  });

  test("a second snapshot counts from its own time, and changes no lookup from before that", async () => {
    const changes = [written("r", 1, "old", 0), written("u", 1, "new", 10), written("r", 1, "newer", 20)];
    expect(await after(changes, [-1000, 15, 25])).toEqual({ rows: [[1, "newer"]], found: ["old", "new", "newer"] });
  });
});
