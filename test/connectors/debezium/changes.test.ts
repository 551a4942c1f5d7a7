import { avro, debezium, jsonSchema, t } from "continuum-pipeline";
import fc from "fast-check";
import { expect, test } from "vitest";
import { record, testRegistry } from "../../core/storage/decode/registry.ts";
import { seeded } from "../../laws/seeds.ts";
import {
  changedAt as at,
  bytesOf,
  contextOf,
  decimalSchema,
  decodeOne,
  envelope,
  placeholder,
  struct,
  toJson,
  unscaled,
  withSchema,
} from "./messages.ts";

const columns = { id: t.int(), day: t.timestamp(), price: t.decimal(10, 2) };
const rejects = (reason: RegExp) => ({ reject: expect.stringMatching(reason) });
const tombstone = (key: unknown) => ({ key: key === null ? null : bytesOf(key), headers: [] });

test("each operation is a change at the time of its source", async () => {
  const after = { id: 1 };
  const json = '{"id":1}';
  expect(await decodeOne(columns, envelope("r", { after }))).toEqual({ json, change: { kind: "snapshot", at } });
  expect(await decodeOne(columns, envelope("c", { after }))).toEqual({ json, change: { kind: "write", at } });
  expect(await decodeOne(columns, envelope("u", { after }))).toEqual({ json, change: { kind: "write", at } });
  expect(await decodeOne(columns, envelope("d"), after)).toMatchObject({ key: json, change: { kind: "delete", at } });
  expect(await decodeOne(columns, envelope("t"))).toMatchObject({ change: { kind: "truncate", at } });
});

test("a snapshot with no source time has the time at which it was read", async () => {
  const message = { ...envelope("r", { after: { id: 1 } }), source: { ts_ms: 0 }, ts_ms: at };
  expect(await decodeOne(columns, message)).toMatchObject({ change: { at } });
});

test("a schema is found wherever it is in the message, and may change within a batch", async () => {
  const insert = envelope("c", { after: { price: "BNI=" } });
  const [first, second] = [1, 3].map((scale) => withSchema({ price: decimalSchema(scale) }, insert));
  const values = [
    toJson(first),
    toJson(second),
    JSON.stringify(first, null, 2),
    toJson({ payload: insert, schema: second?.schema }),
    toJson({ schema: null, payload: insert }),
  ];
  const messages = values.map((text) => ({ key: null, value: Buffer.from(text), headers: [] }));
  expect(await debezium().decode(messages, contextOf(columns))).toMatchObject(
    ["123.4", "1.234", "123.4", "1.234", "12.34"].map((price) => ({ json: toJson({ price }) })),
  );
});

test("a delete's key is its `before` under the message's key, converted like values", async () => {
  const remove = envelope("d", { before: { id: 0, price: "BNI=" } });
  const key = { schema: struct({ day: { name: "io.debezium.time.Date" } }), payload: { id: 7, day: 19000 } };
  for (const sent of [key, key.payload])
    expect(await decodeOne(columns, remove, sent)).toMatchObject({
      key: '{"id":7,"price":"12.34","day":"2022-01-08"}',
    });
  for (const sent of [undefined, Buffer.from("Struct{id=0}")])
    expect(await decodeOne(columns, remove, sent)).toMatchObject({ key: '{"id":0,"price":"12.34"}' });
});

test("a bad value stops a delete only if it may be part of the key", async () => {
  const remove = envelope("d", { before: { id: 7, price: "1234" } });
  expect(await decodeOne(columns, remove, { id: 7 })).toMatchObject({ key: '{"id":7}' });
  expect(await decodeOne(columns, remove, { price: "1234" })).toEqual(rejects(/"price" is "1234"/));
  expect(await decodeOne(columns, remove)).toEqual(rejects(/"price" is "1234"/));
});

test("a write's key is read only for a column that comes from it", async () => {
  const insert = envelope("c", { after: { id: 1 } });
  const key = { schema: struct({}), payload: { day: 19000, payload: "x", schema: "y" } };
  expect(await decodeOne(columns, insert, Buffer.of(0xff))).not.toHaveProperty("reject");
  expect(await decodeOne({ day: t.timestamp().fromKey("day") }, insert, key.payload)).toMatchObject({
    key: '{"day":"2022-01-08","payload":"x","schema":"y"}',
  });
});

const placeholderBytes = [...Buffer.from(placeholder)];
test.for<[string, unknown]>([
  ["text", placeholder],
  ["base64", btoa(placeholder)],
  ["hex", Buffer.from(placeholder).toString("hex")],
  ["an hstore as text", JSON.stringify({ [placeholder]: placeholder })],
  ["an hstore as a map", { [placeholder]: placeholder }],
  ["an array of text", [placeholder]],
  ["an array of bytes", [btoa(placeholder)]],
  ["an array of UUIDs", ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]],
  ["an array of integers", placeholderBytes],
  ["an array of decimals", placeholderBytes.map((byte) => unscaled(BigInt(byte * 100)).toString("base64"))],
])("a placeholder in %s is never a value", async ([, sent]) => {
  const read = { id: t.int(), big: t.json().from("large") };
  const update = (before: unknown) =>
    decodeOne(read, envelope("u", { before, after: { id: 1, large: sent, x: sent } }));
  const unchanged = { json: '{"id":1}', change: { kind: "write", at, unchanged: ["large"] } };
  for (const before of [null, { id: 1 }, { large: null }, { large: "" }, { large: [] }, { large: sent }])
    expect(await update(before)).toEqual(unchanged);
  expect(await update({ large: "[1]" })).toEqual({ json: '{"id":1,"large":[1]}', change: { kind: "write", at } });
});

test.for([`a ${placeholder}`, [placeholder, "b"], placeholderBytes.map((byte) => byte + 1), []].map((x) => ({ x })))(
  "a value that is only like a placeholder is kept",
  async (after) => {
    expect(await decodeOne({ x: t.json() }, envelope("u", { after }))).toMatchObject({ json: toJson(after) });
  },
);

test("a bad message costs only itself, and its reason gives the cause and the remedy", async () => {
  const deep = `${"[".repeat(100_000)}${"]".repeat(100_000)}`;
  const cases: [unknown, RegExp][] = [
    [{ id: 1, __deleted: "false" }, /ExtractNewRecordState has flattened\. Remove that transform/],
    [{ id: 1, op: "add" }, /not Debezium's envelope.*ExtractNewRecordState may have/],
    [{ schema: struct({}), payload: { id: 1 } }, /not Debezium's envelope/],
    [{ ts_ms: at }, /heartbeat\. Give the table the topic/],
    [{ source: {}, ddl: "DROP TABLE a" }, /database's schema/],
    [{ status: "END", data_collections: [] }, /transaction/],
    [[1], /not an object/],
    [Buffer.from('{"op":'), /not JSON.*value\.converter/],
    [Buffer.of(0x22, 0xff, 0x22), /not JSON in UTF-8/],
    [Buffer.of(0, 0, 0, 0, 1, 2), /Use debezium\(\{ registry \}\)/],
    [envelope("m"), /"op" is "m"/],
    [envelope("c"), /"after" is null/],
    [envelope("c", { after: '{"_id": 1}' }), /relational databases/],
    [envelope("d"), /names no row.*REPLICA IDENTITY FULL/],
    [{ op: "c", after: { id: 1 } }, /"source.ts_ms" is null/],
    [envelope("c", { after: { id: 1 } }, at * 1000), /not the time of the change in milliseconds/],
    [Buffer.from(toJson(envelope("c", { after: { id: "deep" } })).replace('"deep"', deep)), /nests too deeply/],
  ];
  const values = [...cases.map(([value]) => value), envelope("c", { after: { id: 1 } })];
  const messages = values.map((value) => ({ key: null, value: bytesOf(value), headers: [] }));
  expect(await debezium().decode(messages, contextOf(columns))).toMatchObject([
    ...cases.map(([, reason]) => rejects(reason)),
    { json: '{"id":1}' },
  ]);
});

test("any JSON in any place gives a change or a reject", async () => {
  const names = ["id", "day", "price", "scale", "value", "year", "hour", "nanos", "offsetSeconds", "__proto__"];
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.jsonValue({ maxDepth: 1 }),
      fc.maxSafeInteger(),
      fc.base64String(),
      fc.dictionary(fc.constantFrom(...names), tie("value")),
    ),
  }));
  const types = ["time.Date", "time.MicroTime", "time.StructuredTimestamp", "data.VariableScaleDecimal"];
  const schema = fc.constantFrom(decimalSchema(2), ...types.map((name) => ({ name: `io.debezium.${name}` })));
  const message = fc
    .tuple(fc.constantFrom("u", "d"), value, value, fc.option(fc.oneof(schema, fc.object())))
    .map(([op, key, x, schema]) => {
      const change = envelope(op, { before: x, after: { id: key, day: x, price: x } });
      const sent = schema ? withSchema({ day: schema, price: schema }, change) : change;
      return { key: bytesOf(key), value: bytesOf(sent), headers: [] };
    });
  const results = await debezium().decode(fc.sample(message, seeded(2, 500)), contextOf(columns));
  const accepted = results.flatMap((result) => ("json" in result ? [JSON.parse(result.key ?? result.json)] : []));
  expect(accepted.length).toBeGreaterThan(100);
  expect(accepted.length).toBeLessThan(results.length);
});

test("a tombstone's key is converted like a delete's", async () => {
  const { url, register } = await testRegistry();
  const framed = register(record({ day: { type: "int", "connect.name": "io.debezium.time.Date" } }))({ day: 19000 });
  const json = [{ day: 19000 }, { schema: struct({}), payload: { day: 19000 } }, "a", Buffer.from("b"), null];
  const day = { key: '{"day":"2022-01-08"}' };
  const others = [day, day, { key: "a" }, { key: "b" }, rejects(/no key/)];
  const decodeKeys = (options: Parameters<typeof debezium>[0]) =>
    debezium(options).decodeKeys?.([framed, ...json].map(tombstone), contextOf(columns));
  expect(await decodeKeys({ registry: { url } })).toEqual([day, ...others]);
  expect(await decodeKeys({})).toEqual([rejects(/registry/), ...others]);
});

test.for([avro, jsonSchema])("%o decodes a tombstone's key, whether or not it is framed", async (format) => {
  const { url, register, state } = await testRegistry();
  const keys = [
    register(record({ id: "long" }))({ id: 7 }),
    register("string")("k"),
    register({}, { schemaType: "JSON" })(Buffer.from('{"id":8}')),
    Buffer.from("plain"),
    Buffer.of(0, 0, 0, 0, 99, 1),
    Buffer.of(0xff),
    null,
  ];
  const decodeKeys = () => format({ registry: { url } }).decodeKeys?.(keys.map(tombstone), { readsKey: false });
  expect(await decodeKeys()).toEqual([
    ...['{"id":7}', "k", '{"id":8}', "plain"].map((key) => ({ key })),
    ...[/has no schema 99/, /not UTF-8/, /no key/].map(rejects),
  ]);
  state.down = true;
  await expect(decodeKeys()).rejects.toMatchObject({ kind: "unavailable" });
});

test("a registry that is down rejects nothing, and Avro that it can't explain is a reject", async () => {
  const { url, state } = await testRegistry();
  const decode = (value: unknown) => decodeOne(columns, value, undefined, debezium({ registry: { url } }));
  expect(await decode(envelope("t"))).toEqual(rejects(/no schema id.*debezium\(\) with no registry/));
  expect(await decode(Buffer.of(0, 0, 0, 0, 9))).toEqual(rejects(/has no schema 9/));
  state.down = true;
  await expect(decode(Buffer.of(0, 0, 0, 0, 9))).rejects.toMatchObject({ kind: "unavailable" });
});

test("options are checked, and those that change what is decoded change the identity", () => {
  const registry = (url: string) => ({ registry: { url } });
  const formats = [{}, { decimals: "text" } as const, registry("http://127.0.0.1:1"), registry("http://127.0.0.1:2")];
  expect(new Set(formats.map((options) => debezium(options).identity)).size).toBe(3);
  expect(() => debezium({ decimals: "precise" as "text" })).toThrow(/debezium\(\).*decimals/s);
});
