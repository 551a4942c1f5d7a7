import { count, job, postgresSink, stream, t, tumbling } from "continuum-pipeline";
import pg from "pg";
import { expect, test } from "vitest";
import { type Columns, schemaOf } from "../../../core/base/schema/column.ts";
import { connectSink, delivery, noon, upsert } from "../../core/engine/sinks/deliveries.ts";
import { select } from "../../core/engine/sinks/readers.ts";
import { byShop, incompressible, rejectsOf, sale, sales, setAside, totals } from "../../core/engine/sinks/totals.ts";
import { testProject } from "../../core/project.ts";
import { freshDatabase, freshName } from "../../services.ts";
import { sinkContract } from "../sink-contract.ts";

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

test("names that PostgreSQL can't hold are refused", async () => {
  expect(() => postgresSink({ url, table: "é".repeat(32) })).toThrow("63 bytes");
  await expect(connect(freshTable(), { ["c".repeat(64)]: t.int() })).rejects.toMatchObject(refusal("63 bytes"));
  await expect(connect(freshTable(), { xmin: t.int() })).rejects.toMatchObject(refusal('"xmin"'));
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

async function shop(address = url) {
  const table = freshTable();
  const project = await testProject({ jobs: [totals({ sinks: [postgresSink({ url: address, table })] })] });
  const sell = async (...records: ReturnType<typeof sale>[]) => {
    await project.app.append(sales, records);
    await project.run();
  };
  await sell(sale("first", 1));
  return { table, project, sell, held: async () => byShop(await select(address, `TABLE ${table}`)) };
}

test("a key too long to index is set aside, the rows around it flow, and its withdrawal clears it", async () => {
  const { project, sell, held } = await shop();
  const long = incompressible(4000);
  await sell(sale("a", 1), sale(long, 2), sale("z", 3));
  expect([await held(), await setAside(project.app)]).toEqual([{ first: 1, a: 1, z: 3 }, { [long]: 2 }]);
  expect((await rejectsOf(project.app))[0]?.reason).toMatch(/index row size.*group key/);
  await sell(sale(long, -2));
  expect(await setAside(project.app)).toEqual({});
});

test("rows that a constraint or a narrowed column refuses leave the table, and a retry brings them back", async () => {
  const { table, project, sell, held } = await shop();
  await sql(
    `ALTER TABLE ${table} ALTER shop TYPE varchar(5), ALTER total TYPE smallint, ADD CONSTRAINT lucky CHECK (total <> 13)`,
  );
  const others = Array.from({ length: 100 }, (_, at) => sale(`s${at}`, at % 10 === 0 ? 13 : 1));
  await sell(sale("first", 12), sale("lengthy", 1), sale("huge", 40_000), ...others);
  const [taken, refused] = [await held(), await setAside(project.app)];
  expect(refused).toMatchObject({ first: 13, lengthy: 1, huge: 40_000, s90: 13 });
  expect([Object.keys(taken).length, Object.keys(refused).length]).toEqual([90, 13]);
  await sql(`ALTER TABLE ${table} ALTER shop TYPE text, ALTER total TYPE bigint, DROP CONSTRAINT lucky`);
  expect(await project.app.retryRejects("totals")).toEqual({ accepted: 13, rejected: 0 });
  expect(await held()).toEqual(byShop(await project.app.query("totals")));
});

test("a delete that a foreign key forbids is set aside", async () => {
  const { table, project, sell, held } = await shop();
  await sql(
    `CREATE TABLE ${table}_notes (id text REFERENCES ${table}); INSERT INTO ${table}_notes SELECT _id FROM ${table}`,
  );
  await sell(sale("first", -1), sale("b", 1));
  expect(await rejectsOf(project.app)).toMatchObject([
    { record: null, reason: expect.stringContaining("foreign key") },
  ]);
  await sql(`DROP TABLE ${table}_notes`);
  await project.app.retryRejects("totals");
  expect(await held()).toEqual({ b: 1 });
});

test("text that the database's encoding lacks is set aside, and its withdrawal clears it", async () => {
  const name = freshTable();
  await sql(`CREATE DATABASE ${name} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0`);
  const { project, sell, held } = await shop(Object.assign(new URL(url), { pathname: `/${name}` }).href);
  await sell(sale("東京", 1), sale("é", 1));
  expect([await held(), await setAside(project.app)]).toEqual([{ first: 1, é: 1 }, { 東京: 1 }]);
  await sell(sale("東京", -1));
  expect(await setAside(project.app)).toEqual({});
});

test.each([
  ["a column that the sink can't fill", "ALTER TABLE $t ADD note text NOT NULL"],
  [
    "a spent sequence",
    "CREATE SEQUENCE $t_s MAXVALUE 2 START 2; SELECT nextval('$t_s'); ALTER TABLE $t ADD k int DEFAULT nextval('$t_s')",
  ],
  ["a missing right", "CREATE TRIGGER t BEFORE INSERT ON $t FOR EACH ROW EXECUTE FUNCTION $t_fail('42501')"],
  ["a full disk", "CREATE TRIGGER t BEFORE INSERT ON $t FOR EACH ROW EXECUTE FUNCTION $t_fail('53100')"],
  ["a broken statement trigger", "CREATE TRIGGER t BEFORE INSERT ON $t EXECUTE FUNCTION $t_fail('22012')"],
])("%s fails the delivery, and refuses no row", async (_, breaking) => {
  const table = freshTable();
  const sink = await connect(table);
  const failing =
    "CREATE FUNCTION $t_fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE USING ERRCODE = TG_ARGV[0]; END'";
  await sql(`${failing}; ${breaking}`.replaceAll("$t", table));
  const refused = [];
  const refuse = (change) => void refused.push(change);
  await expect(sink.deliver(delivery(1, [[upsert("a", { n: 1 })]], { refuse }))).rejects.toThrow("PostgreSQL");
  expect([refused, await sink.cursor?.()]).toEqual([[], undefined]);
});
