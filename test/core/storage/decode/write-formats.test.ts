import { writeFileSync } from "node:fs";
import { join } from "node:path";
import avsc from "avsc";
import {
  avro,
  count,
  debezium,
  decoder,
  defineConfig,
  job,
  jsonSchema,
  protobuf,
  stream,
  t,
  table,
} from "continuum-pipeline";
import { harness } from "continuum-pipeline/testing";
import { expect, onTestFinished, test } from "vitest";
import { layoutOf } from "../../../../core/plan/table-spec.ts";
import type { Message } from "../../../../core/ports/log.ts";
import { encoderFor, messagesOf } from "../../../../core/storage/source/append.ts";
import { columnsOnly, testProject } from "../../project.ts";
import { emptyOrder, fixture, frame, fullOrder, hex, orderColumns, protobufRegistry } from "./protobuf-frames.ts";
import { events } from "./reading.ts";
import { record, testRegistry } from "./registry.ts";

const logged = new Date("2026-01-01T00:00:00Z");
const subject = "events-value";
const logical = (type: string, logicalType: string, more = {}) => ({ type, logicalType, ...more });

/** The messages that a log which others read would be given. */
async function written(
  source: Pick<ReturnType<typeof events>, "spec">,
  rows: object[],
  routing = {},
): Promise<Message[]> {
  const encode = await encoderFor(source.spec, { isPrivate: false });
  const messages: Message[] = [];
  const timed = rows.map((row) => ({ ...row, logged }));
  for await (const batch of messagesOf(source.spec, timed, routing, encode)) messages.push(...batch);
  return messages;
}

const refusal = (pattern: RegExp) => ({ kind: "invalid", message: expect.stringMatching(pattern) });

test("the harness sends rows to every format with no registry and no file", async () => {
  const { url, state } = await testRegistry();
  const registry = { url };
  const columns = {
    id: t.bigint(),
    price: t.decimal(4, 2).from("in", "price"),
    key: t.string().fromKey(),
    at: t.timestamp(),
  };
  const formats = [
    avro({ registry }),
    jsonSchema({ registry }),
    protobuf({ registry }),
    protobuf({ file: "absent.proto", message: "A" }),
    decoder(() => ({})),
  ];
  const streams = formats.map((format, at) => stream(`s${at}`, { format, columns, time: "at" }));
  const changes = table("changes", { format: debezium({ registry }), columns, key: "id", time: "at" });
  const current = job(
    "current",
    changes.groupBy("price").aggregate(() => ({ rows: count() })),
  );
  const project = await harness(defineConfig({ streams, jobs: [current] }), { now: logged });
  onTestFinished(() => project.close());
  const row = { id: 2n ** 63n - 1n, price: "0.10", key: "k", at: logged };
  for (const each of streams) await project.append(each, [row]);
  await project.send(changes, [{ ...row, price: "9.99" }, row]);
  for (const each of streams) expect((await project.query(each)).map(columnsOnly)).toEqual([row]);
  expect(await project.rows(current)).toMatchObject([{ price: "0.10", rows: 1 }]);
  expect(state.requests).toBe(0);
});

test("Protobuf is written as Confluent's serializer writes it", async () => {
  const { url, addVersion, paths } = await protobufRegistry();
  const options = { topic: "orders", format: protobuf({ registry: { url } }) };
  const plain = { ...emptyOrder, orderId: 7n, status: "9", card: "visa" };
  const values = (await written(events(orderColumns, options), [emptyOrder, plain])).map(({ value }) => value);
  expect(values).toEqual(["empty", "unknownStatus"].map((name) => frame(name).value));

  addVersion("orders-key", paths.get("/subjects/orders-value/versions/1") ?? {});
  const format = protobuf({ registry: { url }, message: "Refund" });
  const columns = { orderId: t.int(), logged: t.timestamp().fromTimestamp() };
  const refunds = table("orders", { format, columns, key: "orderId", time: "logged" });
  const [refund] = await written(refunds, [{ orderId: 7 }]);
  expect(refund).toMatchObject({ value: frame("refund").value, key: frame("key").value, headers: [] });

  const fromFile = protobuf({ file: fixture("shop/v1/order.proto"), message: "Order" });
  const orders = events({ ...orderColumns, typo: t.int().nullable() }, { format: fromFile });
  await fromFile.open?.({ root: ".", stream: layoutOf(orders.spec) });
  expect((await written(orders, [plain]))[0]?.value).toEqual(frame("unknownStatus").value.subarray(7));
  // A row has its time to the millisecond, so this one is compared as it is read.
  const sent = [(await written(orders, [fullOrder]))[0]?.value, frame("full").value];
  const messages = sent.map((value) => ({ key: null, headers: [], value }));
  const [ours, theirs] = await fromFile.decode(messages, { readsKey: false });
  expect(ours).toEqual({ json: theirs.json.replace("59.123456789Z", "59.123Z") });
  const misfits: [object, RegExp][] = [
    [{ status: "LOST" }, /Row 1 for "events": Field "status" .* one of NEW, PAID/],
    [{ rank: 2 ** 31 }, /"rank" of the schema is int32/],
    [{ serial: "-1" }, /"serial" of the schema is uint64/],
    [{ voucher: 1 }, /"card" and "voucher" are in one oneof/],
    [{ blob: "not base64" }, /"blob" of the schema is bytes/],
    [{ typo: 1 }, /no field "typo"/],
  ];
  for (const [change, reason] of misfits)
    await expect(written(orders, [{ ...plain, ...change }])).rejects.toMatchObject(refusal(reason));
});

test("Avro is written as avsc reads it, with defaults for the fields that no column has", async () => {
  const { url, register } = await testRegistry();
  const schema = record({
    n: "long",
    text: ["int", "string"],
    price: logical("bytes", "decimal", { precision: 4, scale: 2 }),
    at: ["null", logical("long", "timestamp-micros")],
    day: logical("int", "date"),
    seconds: "long",
    items: { type: "array", items: record({ kind: { type: "enum", name: "K", symbols: ["A", "B"] } }, "Item") },
    counts: { type: "map", values: "double" },
    unread: ["null", "int"],
  });
  schema.fields.push({ name: "source", type: "string", default: "web" });
  register(schema, { subject });
  const key = register("string", { subject: "events-key" });
  const columns = {
    ...{ n: t.bigint(), text: t.string(), price: t.decimal(6, 3), at: t.timestamp().nullable() },
    ...{ day: t.timestamp({ zone: "Europe/Berlin" }), seconds: t.timestamp({ unit: "s" }) },
    ...{ items: t.list(t.struct({ kind: t.string() })), counts: t.json() },
  };
  const orders = events(columns, { format: avro({ registry: { url } }) });
  const same = { text: "12", items: [{ kind: "B" }], counts: { a: 0.5 } };
  const row = { ...same, n: -5n, price: "-1.280", at: new Date(-1), day: "1970-01-01T23:00:00Z", seconds: 2000 };
  const [message] = await written(orders, [row], { key: "text" });
  const value = message?.value as Buffer;
  expect([value.subarray(0, 5), message?.key]).toEqual([hex("0000000001"), key("12")]);
  expect(avsc.Type.forSchema(schema).fromBuffer(value.subarray(5))).toEqual({
    ...same,
    ...{ n: -5, price: hex("80"), at: -1000, day: 1, seconds: 2, unread: null, source: "web" },
  });
  const misfits: [object, RegExp][] = [
    [{ price: "1.001" }, /"price" of the schema is decimal/],
    [{ price: "100" }, /"price" of the schema is decimal/],
    [{ day: "1970-01-02T00:00:00Z" }, /"day" of the schema is date/],
    [{ seconds: 2001 }, /"seconds" of the schema is long/],
    [{ items: [{ kind: "C" }] }, /"items\[0\].kind" of the schema is one of A, B/],
  ];
  for (const [change, reason] of misfits)
    await expect(written(orders, [{ ...row, ...change }])).rejects.toMatchObject(refusal(reason));
  const narrow = events({ text: t.string() }, { format: avro({ registry: { url } }) });
  await expect(written(narrow, [{ text: "" }])).rejects.toMatchObject(refusal(/"n" of the schema needs a value/));
});

test("JSON is spelt as its schema wants it, and is refused if the schema would refuse it", async () => {
  const { url, register, addVersion } = await testRegistry();
  addVersion("money", { schemaType: "JSON", schema: JSON.stringify({ type: "string" }) });
  const properties = {
    n: { type: "integer", minimum: 0 },
    price: { $ref: "money.json" },
    at: { type: "integer" },
    note: { type: "string" },
  };
  const references = [{ name: "money.json", subject: "money", version: 1 }];
  const write = register(
    { type: "object", properties, additionalProperties: false },
    { subject, schemaType: "JSON", references },
  );
  const text = t.string().nullable();
  const columns = { n: t.bigint(), price: t.decimal(4, 2), at: t.timestamp(), note: text, other: text };
  const orders = events(columns, { format: jsonSchema({ registry: { url } }) });
  const row = { n: 2n ** 63n - 1n, price: "0.10", at: logged };
  const json = `{"n":9223372036854775807,"price":"0.10","at":${logged.getTime()}}`;
  expect((await written(orders, [row]))[0]?.value).toEqual(write(Buffer.from(json)));
  await expect(written(orders, [{ ...row, n: -1n }])).rejects.toMatchObject(refusal(/\/n must be >= 0/));
  await expect(written(orders, [{ ...row, other: "x" }])).rejects.toMatchObject(
    refusal(/other is not one of its properties/),
  );
});

test("what can't be encoded is refused before anything is written", async () => {
  const { url, register, state } = await testRegistry();
  const registry = { url };
  const attempt = (format: unknown) => written(events({ n: t.int() }, { format }), [{ n: 1 }]);
  await expect(attempt(avro({ registry }))).rejects.toMatchObject(
    refusal(/Nothing was written.*no subject "events-value"/),
  );
  register(record({ n: "int" }), { subject });
  await expect(attempt(protobuf({ registry }))).rejects.toMatchObject(refusal(/that schema is AVRO/));
  register(record({ n: "int" }), { subject, ruleSet: { domainRules: [{ type: "ENCRYPT" }] } });
  await expect(attempt(avro({ registry }))).rejects.toMatchObject(refusal(/it has rules/));
  await expect(attempt(decoder(() => ({})))).rejects.toMatchObject(refusal(/decoder\(decode, \{ encode \}\)/));
  expect(await attempt(decoder(() => ({}), { encode: ({ n }) => Buffer.of(Number(n)) }))).toMatchObject([
    { value: hex("01") },
  ]);
  const changes = table("t", { format: debezium(), columns: { logged: t.timestamp() }, key: "logged", time: "logged" });
  await expect(written(changes, [{}])).rejects.toMatchObject(refusal(/Write the row to the database/));
  state.down = true;
  await expect(attempt(avro({ registry }))).rejects.toMatchObject({ kind: "unavailable" });
});

test("rows and files that go to a shared log are read back, all or none", async () => {
  const { url } = await protobufRegistry();
  const columns = { sensor: t.string(), level: t.int().nullable(), at: t.timestamp().fromTimestamp() };
  const readings = stream("readings", { format: protobuf({ registry: { url } }), columns, time: "at" });
  const project = await testProject({ streams: [readings], faults: { log: () => ({ isPrivate: false }) } });
  const { app } = project;
  const rows = [0, 2 ** 31].map((level) => ({ sensor: "a", level, at: logged }));
  await expect(app.append(readings, rows)).rejects.toMatchObject(refusal(/Row 2/));
  await app.append(readings, rows.slice(0, 1));
  const file = join(project.root, "readings.jsonl");
  writeFileSync(file, '{"sensor":"b","at":"2026-01-02T00:00:00Z"}');
  await app.ingest(readings, [file]);
  await project.run();
  expect((await app.query(readings)).map(({ sensor, level }) => `${sensor} ${level}`)).toEqual(["a 0", "b null"]);
});

test("columns that read one field are written together, or refused by name", async () => {
  const columns = {
    env: t.string().nullable().from("labels", "env"),
    labels: t.json().nullable(),
    price: t.decimal(4, 2).nullable(),
    currency: t.string().nullable().from("price", "currency"),
    state: t.string().nullable(),
    code: t.int().nullable().from("state"),
  };
  const format = decoder(() => ({}), { encode: (fields) => Buffer.from(JSON.stringify(fields)) });
  const fieldsFor = async (row: object) =>
    JSON.parse(String((await written(events(columns, { format }), [row]))[0].value));
  expect(await fieldsFor({ env: "test", labels: { a: 1 }, price: "1.50", state: "OPEN" })).toEqual({
    labels: { a: 1, env: "test" },
    price: "1.50",
    state: "OPEN",
  });
  expect(await fieldsFor({ labels: { env: "live" }, currency: "EUR", state: "7", code: 7 })).toEqual({
    labels: { env: "live" },
    price: { currency: "EUR" },
    state: 7,
  });
  await expect(fieldsFor({ price: "1.50", currency: "EUR" })).rejects.toMatchObject(refusal(/"price" and "currency"/));
  await expect(fieldsFor({ state: "OPEN", code: 7 })).rejects.toMatchObject(refusal(/"state" and "code"/));
});

test("money is written from its amount and its currency", async () => {
  const { url, register } = await testRegistry();
  const schema = 'syntax = "proto3"; import "google/type/money.proto"; message M { google.type.Money price = 1; }';
  register("", { subject, schemaType: "PROTOBUF", schema });
  const price = t.struct({ amount: t.decimal(9, 2), currencyCode: t.string() });
  const [{ value }] = await written(events({ price }, { format: protobuf({ registry: { url } }) }), [
    { price: { amount: "12.25", currencyCode: "EUR" } },
  ]);
  expect(Buffer.from(value).subarray(6)).toEqual(hex("0a0c0a03455552100c1880e59a77"));
});

test("a float goes to the branch of an Avro union that keeps its digits", async () => {
  const { url, register } = await testRegistry();
  register({ type: "record", name: "E", fields: [{ name: "x", type: ["null", "float", "double"] }] }, { subject });
  const [{ value }] = await written(events({ x: t.float() }, { format: avro({ registry: { url } }) }), [
    { x: 0.123456789012 },
  ]);
  expect(Buffer.from(value).readDoubleLE(6)).toBe(0.123456789012);
});
