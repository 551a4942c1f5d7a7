import { count, job, postgresSink, stream, t, tumbling } from "continuum-pipeline";
import pg from "pg";
import { expect, test } from "vitest";
import { type Columns, schemaOf } from "../../core/schema/column.ts";
import { testProject } from "../core/project.ts";
import { freshDatabase, freshName } from "../services.ts";
import { connectSink, delivery, noon, upsert } from "./deliveries.ts";
import { select } from "./readers.ts";
import { sinkContract } from "./sink-contract.ts";

const url = await freshDatabase();
const sql = (text: string) => select(url, text);
const freshTable = () => freshName().replace("-", "_");
const connect = (table: string, columns: Columns = { n: t.int() }, id = "project/job/sink") =>
  connectSink(postgresSink({ url, table }), { columns: schemaOf(columns), id });
const refusal = (text: string) => ({ kind: "invalid", message: expect.stringContaining(text) });

sinkContract(async () => {
  const table = freshTable();
  return {
    sink: () => postgresSink({ url, table }),
    rows: async () => Object.fromEntries((await sql(`TABLE ${table}`)).map((row) => [row._id, row])),
    destroy: async () => void (await sql(`DROP TABLE ${table}`)),
  };
});

test("every type has a column of its own kind, and names and values stay text", async () => {
  const [schema, table, odd] = ['my "schema"', "t'; DROP TABLE x; --", 'a "b" $1'];
  const columns = {
    [odd]: t.string(),
    float: t.float(),
    yes: t.boolean(),
    at: t.timestamp(),
    price: t.decimal(38, 2),
    struct: t.struct({ big: t.bigint(), at: t.timestamp() }),
    list: t.list(t.string()),
    json: t.json(),
  };
  const row = {
    [odd]: `'); {"NULL",\\ é😀`,
    float: Number.NEGATIVE_INFINITY,
    yes: false,
    at: new Date("0001-01-01T00:00:00.001Z"),
    price: "123456789012345678901234567890123456.10",
    struct: { big: 2n ** 63n - 1n, at: noon },
    list: ["a\0", "\\u0000", "\ud800"],
    json: "text",
  };
  const sink = await connectSink(postgresSink({ url, schema, table }), { columns: schemaOf(columns) });
  await sink.deliver(
    delivery(1, [[upsert("'", row), upsert("nul", { [odd]: "a\0b" }), upsert("word", { [odd]: "NULL" })]]),
  );
  const name = `${pg.escapeIdentifier(schema)}.${pg.escapeIdentifier(table)}`;
  expect(await sql(`SELECT * FROM ${name} ORDER BY _id COLLATE "C"`)).toMatchObject([
    {
      ...row,
      _id: "'",
      _time: noon,
      struct: { big: "9223372036854775807", at: noon.toISOString() },
      list: ["a\ufffd", "\\u0000", "\ufffd"],
    },
    { [odd]: "a\ufffdb", float: null, json: null },
    { [odd]: "NULL" },
  ]);
  const indexes = await sql(`SELECT indexdef FROM pg_indexes WHERE tablename = ${pg.escapeLiteral(table)}`);
  expect(indexes.map(({ indexdef }) => /\((\w+)\)$/.exec(String(indexdef))?.[1]).sort()).toEqual(["_id", "_time"]);
});

test("names and ids that PostgreSQL can't hold are refused", async () => {
  expect(() => postgresSink({ url, table: "é".repeat(32) })).toThrow("63 bytes");
  await expect(connect(freshTable(), { ["c".repeat(64)]: t.int() })).rejects.toMatchObject(refusal("63 bytes"));
  await expect(connect(freshTable(), { xmin: t.int() })).rejects.toMatchObject(refusal('"xmin"'));
  const long = Array.from({ length: 600 }, () => freshName()).join();
  const sink = await connect(freshTable());
  await expect(sink.deliver(delivery(1, [[upsert(long, {})]]))).rejects.toMatchObject(refusal("group key"));
});

test("a table that isn't this sink's is refused and left alone, even if it takes the place of one that was", async () => {
  const table = freshTable();
  const sink = await connect(table);
  await expect(connect(table, undefined, "project/other/sink")).rejects.toMatchObject(refusal("another sink"));
  await sql(`ALTER TABLE ${table} RENAME TO ${table}_old; CREATE TABLE ${table} (LIKE ${table}_old INCLUDING ALL);
    INSERT INTO ${table} VALUES ('mine', now(), 'complete', 1)`);
  await expect(sink.deliver(delivery(1, []))).rejects.toMatchObject({ kind: "conflict" });
  await expect(connect(table)).rejects.toMatchObject(refusal("not made by this sink"));
  expect(await sql(`SELECT _id FROM ${table}`)).toEqual([{ _id: "mine" }]);
});

test("columns follow the job's, the user's own are kept, and a change of type is refused", async () => {
  const table = freshTable();
  await (await connect(table)).deliver(delivery(1, [[upsert("a", { n: 1 }), upsert("b", { n: 1 })]]));
  await sql(`ALTER TABLE ${table} ADD note text DEFAULT 'mine'`);
  await (await connect(table, { m: t.string() })).deliver(delivery(2, [[upsert("b", { m: "new" })]]));
  expect(await sql(`SELECT n, m, note FROM ${table} ORDER BY _id`)).toEqual([
    { n: "1", m: null, note: "mine" },
    { n: null, m: "new", note: "mine" },
  ]);
  await expect(connect(table, { m: t.float() })).rejects.toMatchObject(
    refusal("is text, and the job now needs double"),
  );
  await sql(`ALTER TABLE ${table} DROP m`);
  expect(await (await connect(table, { m: t.float() })).cursor?.()).toBeUndefined();
});

test("no error shows the password", async () => {
  const secret = Object.assign(new URL(url), { password: "hunter2", pathname: "/absent" }).href;
  for (const wrong of [secret, secret.replace("hunter2", "hunter2/#"), undefined]) {
    const error = await connectSink(postgresSink({ url: wrong, table: "t" })).catch((thrown) => thrown);
    expect(error).toMatchObject({ kind: "invalid" });
    expect(`${error.stack} ${error.cause}`).not.toContain("hunter2");
  }
});

const events = stream("events", { columns: { at: t.timestamp() }, time: "at", lateness: "0s" });
const hourly = events.window(tumbling("1h")).aggregate(() => ({ n: count() }));
const statusesIn = async (table: string) =>
  (await sql(`SELECT _status FROM ${table} ORDER BY _time`)).map((row) => row._status);

test("_status is kept current, and with when: complete a row waits until it has settled", async () => {
  const [all, settled] = [freshTable(), freshTable()];
  const sinks = [postgresSink({ url, table: all }), postgresSink({ url, table: settled, when: "complete" })];
  const project = await testProject({ jobs: [job("hourly", hourly, { sinks })] });
  await project.app.append(events, [{ at: "2026-03-01T00:10Z" }, { at: "2026-03-01T01:10Z" }]);
  await project.run();
  expect([await statusesIn(all), await statusesIn(settled)]).toEqual([["complete", "provisional"], ["complete"]]);
  await project.app.advance(events, "2026-03-01T02:00Z");
  await project.run();
  for (const table of [all, settled]) expect(await statusesIn(table)).toEqual(["complete", "complete"]);
  const next = await project.another({ jobs: [job("hourly", hourly, { sinks, version: 2 })] });
  await next.run({ once: true });
  expect(await statusesIn(all)).toEqual(["outdated", "outdated"]);
  await next.rerun("hourly", { to: "2026-03-01T01:00Z" });
  await next.run({ once: true });
  expect(await statusesIn(all)).toEqual(["complete", "outdated"]);
});

test("rows that the job no longer keeps stay in the table as they were", async () => {
  const table = freshTable();
  const project = await testProject({
    jobs: [job("hourly", hourly, { keep: "1d", sinks: [postgresSink({ url, table })] })],
  });
  const confirmedJump = Array(11).fill({ at: "2026-03-05T00:00Z" });
  for (const rows of [[{ at: "2026-03-01T00:10Z" }], [{ at: "2026-03-01T01:10Z" }], confirmedJump]) {
    await project.app.append(events, rows);
    await project.run();
  }
  expect(await project.app.query("hourly")).toHaveLength(1);
  expect((await statusesIn(table))[0]).toBe("complete");
});
