import { rmSync } from "node:fs";
import { join } from "node:path";
import { count, debezium, job, stream, sum, t, table } from "continuum-pipeline";
import { expect, test } from "vitest";
import { confirmedTime } from "../../../core/catalog/stream/confirmed-time.ts";
import { streamIn } from "../../../core/catalog/stream/read.ts";
import { runBy } from "../../core/paths.ts";
import { columnsOnly, type Project, SettableClock, testProject } from "../../core/project.ts";
import { type Change, encodings } from "./encodings.ts";
import { envelope, placeholder, changedAt as start, toJson } from "./messages.ts";

const columns = {
  id: t.int(),
  tier: t.string(),
  credit: t.decimal(10, 2).nullable(),
  born: t.timestamp().nullable(),
  seen: t.timestamp({ zone: "Europe/Berlin" }).nullable(),
  notes: t.string().nullable(),
  at: t.timestamp().fromTimestamp(),
};

type Encoding = Awaited<ReturnType<(typeof encodings)[number][1]>>;

const customersIn = (format: Encoding["format"]) => table("customers", { format, columns, key: "id", time: "at" });

/** As Debezium writes them: a tombstone follows each delete, and the log's times are later than the database's. */
function messagesOf({ key, value }: Encoding, changes: readonly Change[]) {
  return changes.flatMap((change) => {
    const id = (change.after ?? change.before)?.id;
    const message = { key: id === undefined ? null : key(id), value: value(change), loggedAt: change.at + 60_000 };
    return change.op === "d" ? [message, { ...message, value: null }] : [message];
  });
}

test.for(encodings)("a table in %s follows its database", async ([, encode]) => {
  const encoding = await encode();
  const customers = customersIn(encoding.format);
  const tiers = customers.groupBy("tier").aggregate((customer) => ({ n: count(), credit: sum(customer.credit) }));
  const project = await testProject({ jobs: [job("tiers", tiers)] });
  const apply = async (...changes: Change[]) => {
    await project.log.append("customers", [messagesOf(encoding, changes)]);
    await project.run();
  };
  const rows = async () => (await project.app.query("customers")).map(columnsOnly).sort((a, b) => a.id - b.id);
  const totals = async () => (await project.app.query("tiers")).map(({ tier, n, credit }) => [tier, n, credit]).sort();

  const first = { id: 1, tier: "gold", cents: 1234, bornDays: 19000, seenMicros: 1641603723123456, notes: "long" };
  const row = { id: 1, tier: "gold", born: new Date("2022-01-08"), seen: new Date("2022-01-08T00:02:03.123Z") };
  await apply(
    { op: "r", at: start, after: first },
    { op: "r", at: start, after: { id: 2, tier: "gold", cents: -1 } },
    { op: "r", at: start, after: { id: 3, tier: "tin", cents: 5 } },
  );
  expect((await rows())[0]).toEqual({ ...row, credit: "12.34", notes: "long", at: new Date(start) });

  await apply(
    { op: "u", at: start + 1, after: { ...first, cents: 100, notes: placeholder } },
    // A change of key is a delete and an insert, at one time.
    { op: "d", at: start + 2, before: { id: 2 } },
    { op: "c", at: start + 2, after: { id: 4, tier: "gold", cents: -1 } },
    // This insert is earlier than the log's time for the tombstone before it.
    { op: "d", at: start + 3, before: { id: 3 } },
    { op: "c", at: start + 4, after: { id: 3, tier: "iron", cents: 7 } },
  );
  expect(await rows()).toMatchObject([{ ...row, credit: "1.00", notes: "long" }, { id: 3 }, { id: 4 }]);
  expect(await totals()).toEqual([
    ["gold", 2, "0.99"],
    ["iron", 1, "0.07"],
  ]);

  await apply({ op: "t", at: start + 5 }, { op: "c", at: start + 5, after: { id: 4, tier: "tin", cents: 9 } });
  expect(await rows()).toMatchObject([{ id: 4, tier: "tin" }]);
  expect(await totals()).toEqual([["tin", 1, "0.09"]]);
  expect((await project.app.rejects("customers")).rejects).toEqual([]);
});

test("a lookup finds the row as of its own time, and the snapshot's row before that", async () => {
  const encoding = await encodings[0][1]();
  const orders = stream("orders", { columns: { customer: t.int(), at: t.timestamp() }, time: "at" });
  const tiered = orders
    .join("buyer", customersIn(encoding.format), { on: { customer: "id" }, type: "left" })
    .select((order) => ({ at: order.at, tier: order.buyer.tier }));
  const project = await testProject({ jobs: [job("tiered", tiered)] });
  const changes = [
    { op: "r", at: start, after: { id: 1, tier: "tin" } },
    { op: "u", at: start + 10, after: { id: 1, tier: "gold" } },
    { op: "d", at: start + 20, before: { id: 1 } },
  ];
  await project.log.append("customers", [messagesOf(encoding, changes)]);
  const placed = [-86_400_000, 5, 15, 25].map((ms) => ({ customer: 1, at: start + ms }));
  await project.app.append("orders", placed);
  await project.run();
  expect((await project.app.query("tiered")).map(({ tier }) => tier)).toEqual(["tin", "tin", "gold", null]);
});

test("a key of a date and a decimal is the same in a write, a delete and a lone tombstone", async () => {
  const rates = table("rates", {
    format: debezium(),
    columns: { day: t.timestamp().from("on_day"), band: t.decimal(4, 2).fromKey("band"), at: columns.at },
    key: ["day", "band"],
    time: "at",
  });
  const project = await testProject({ streams: [rates] });
  const keys = [19000, 19001, 19002].map((day) => ({ on_day: day, band: "BNI=" }));
  const messages = [
    ...keys.map((key) => ({ key: toJson(key), value: toJson(envelope("c", { after: key })) })),
    { key: toJson(keys[0]), value: toJson(envelope("d", { before: keys[0] }, start + 1)) },
    { key: toJson(keys[1]), value: null, loggedAt: start + 2 },
  ];
  await project.log.append("rates", [messages]);
  await project.run();
  expect(await project.app.query("rates")).toMatchObject([{ day: new Date("2022-01-10"), band: "12.34" }]);
});

test("a table that is keyed by the whole of each message's key loses the rows that are deleted", async () => {
  const keyed = { key: t.string().fromKey(), tier: columns.tier, at: columns.at };
  const customers = table("customers", { format: debezium(), columns: keyed, key: "key", time: "at" });
  const project = await testProject({ streams: [customers] });
  const row = { tier: "tin" };
  const inserts = ['{"id":1}', '{"id":2}', "three"].map((key) => ({
    key,
    value: toJson(envelope("c", { after: row })),
  }));
  const deletes = ['{"id":1}', "three"].map((key) => ({ key, value: toJson(envelope("d", { before: row })) }));
  await project.log.append("customers", [[...inserts, ...deletes]]);
  await project.run();
  expect(await project.app.query("customers")).toMatchObject([{ key: '{"id":2}' }]);
});

test("a message that is no change is a reject, and its neighbours are read", async () => {
  const project = await testProject({ streams: [customersIn(debezium())] });
  const insert = (id: number) => envelope("c", { after: { id, tier: "tin" } });
  const values = [insert(1), { id: 2, tier: "tin", __deleted: "false" }, insert(3)];
  await project.log.append("customers", [values.map((value) => ({ value: toJson(value) }))]);
  await project.run();
  expect((await project.app.query("customers")).map(({ id }) => id).sort()).toEqual([1, 3]);
  expect((await project.app.rejects("customers")).rejects).toMatchObject([
    { reason: expect.stringContaining("ExtractNewRecordState") },
  ]);
});

test("only a table can read changes", () => {
  expect(() => stream("customers", { format: debezium(), columns, time: "at" })).toThrow(/table/);
});

const hourMs = 3_600_000;
const loggedAt = start + 3 * hourMs;

/** What a connector that is three hours behind writes: enough deletes for their tombstones to confirm a time. */
const lateDeletes = Array.from({ length: 30 }, (_, id) => ({ key: toJson({ id }), loggedAt })).flatMap(
  (message, id) => [
    { ...message, value: toJson(envelope("d", { before: { id } }, start)) },
    ...Array.from({ length: 2 }, () => ({ ...message, value: null })),
  ],
);

async function progressOf(project: Project) {
  const snapshot = await project.internals.runtime.catalog.snapshot();
  const { newest, frontier } = streamIn(snapshot, "customers");
  return { newest, frontier, confirmed: confirmedTime(snapshot, "customers") };
}

test.for(["bulk", "tick"] as const)("by %s, only a plain table's tombstones move its time on", async (path) => {
  for (const [format, reached] of [
    [debezium(), start],
    [undefined, loggedAt],
  ] as const) {
    const customers = table("customers", { format, columns, key: "id", time: "at", lateness: "0s" });
    const all = customers.groupBy().aggregate(() => ({ n: count() }));
    const project = await testProject({ jobs: [job("all", all)], clock: new SettableClock().set(loggedAt) });
    await project.run();
    await project.log.append("customers", [lateDeletes.filter(({ value }) => format || value === null)]);
    expect(await runBy(project, path)).toContain(path);
    await project.run();
    expect(await progressOf(project)).toEqual({ newest: reached, frontier: reached, confirmed: reached });
  }
});

test("nor do a captured table's tombstones once they are restored from the store", async () => {
  const customers = table("customers", { format: debezium(), columns, key: "id", time: "at", lateness: "0s" });
  const project = await testProject({ streams: [customers], clock: new SettableClock().set(loggedAt) });
  await project.log.append("customers", [lateDeletes]);
  await project.run();
  await project.app.archive({ trim: true });
  await project.app.close();
  for (const ending of ["", "-wal", "-shm"])
    rmSync(join(project.directory, `catalog.sqlite${ending}`), { force: true });
  project.app = await project.another();
  await project.app.restore();
  await project.run();
  expect(await progressOf(project)).toEqual({ newest: start, frontier: start, confirmed: start });
});
