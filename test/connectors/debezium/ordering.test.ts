import { debezium, job, stream, t, table } from "continuum-pipeline";
import { expect, test } from "vitest";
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

async function rowsAfter(...messages: { key?: string; value: string }[]) {
  const project = await testProject({ streams: [customers] });
  await project.log.append("customers", [messages]);
  await project.run();
  return (await project.app.query("customers")).map(({ id, notes }) => [id, notes]);
}

// Debezium dates a snapshot some time after the moment that it shows, and then sends the changes since that moment.
test.fails("a change that follows a snapshot's row in the log replaces it, though its time is earlier", async () => {
  const snapshot = [written("r", 1, "old", 500), written("r", 2, "old", 500)];
  expect(await rowsAfter(...snapshot, written("u", 1, "new", 10), deleted(2, 20))).toEqual([[1, "new"]]);
});

test.fails("a row that moves to a key never takes an unchanged value from a row that was truncated", async () => {
  const truncate = { value: toJson(envelope("t", {}, start + 1)) };
  const moved = [written("c", 2, "mine", 2), deleted(2, 3), written("c", 1, placeholder, 3)];
  expect(await rowsAfter(written("c", 1, "another's", 0), truncate, ...moved)).not.toEqual([[1, "another's"]]);
});

test.fails("a second snapshot doesn't change what lookups from before the first one find", async () => {
  const orders = stream("orders", { columns: { customer: t.int(), at: t.timestamp() }, time: "at" });
  const noted = orders
    .join("buyer", customers, { on: { customer: "id" }, type: "left" })
    .select((order) => ({ at: order.at, notes: order.buyer.notes }));
  const project = await testProject({ jobs: [job("noted", noted)] });
  const changes = [written("r", 1, "old", 0), written("u", 1, "new", 10), written("r", 1, "new", 20)];
  await project.log.append("customers", [changes]);
  await project.app.append("orders", [{ customer: 1, at: start - 1000 }]);
  await project.run();
  expect(await project.app.query("noted")).toMatchObject([{ notes: "old" }]);
});
