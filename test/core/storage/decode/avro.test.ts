import { avro, decoder, jsonSchema, t } from "continuum-pipeline";
import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../laws/seeds.ts";
import { testProject } from "../../project.ts";
import { events, outcomes, read, send } from "./reading.ts";
import { record, testRegistry } from "./registry.ts";

const says = (text: string) => expect.stringContaining(text);
const hex = (text: string) => Buffer.from(text, "hex");
const logical = (type: string, logicalType: string, more = {}) => ({ type, logicalType, ...more });

test("Avro's types and logical types reach their columns", async () => {
  const { url, register } = await testRegistry();
  const write = register(
    record({
      note: ["null", "string"],
      kind: { type: "enum", name: "Kind", symbols: ["A", "B"] },
      blob: "bytes",
      price: logical("bytes", "decimal", { precision: 9, scale: 2 }),
      debt: logical("fixed", "decimal", { name: "Money", size: 2, precision: 4, scale: 3 }),
      again: "Money",
      day: logical("int", "date"),
      at: ["null", logical("long", "timestamp-micros")],
      local: logical("long", "local-timestamp-millis"),
      plain: "long",
      id: logical("string", "uuid"),
      items: { type: "array", items: record({ on: "boolean", x: "double" }, "Item") },
      counts: { type: "map", values: "int" },
    }),
  );
  const columns = {
    note: t.string().nullable(),
    kind: t.string(),
    blob: t.string(),
    price: t.decimal(9, 2),
    debt: t.decimal(4, 3),
    again: t.decimal(4, 3),
    day: t.timestamp(),
    at: t.timestamp(),
    local: t.timestamp({ zone: "Europe/Berlin" }),
    plain: t.int(),
    id: t.string(),
    items: t.list(t.struct({ on: t.boolean(), x: t.float() })),
    counts: t.json(),
  };
  const same = { note: null, kind: "B", plain: -5, id: "é", items: [{ on: true, x: 0.1 }], counts: { a: 1 } };
  const sent = {
    ...same,
    blob: hex("ff00"),
    price: hex("0a"),
    debt: hex("ffff"),
    again: hex("0100"),
    day: 1,
    at: -1,
    local: 0,
  };
  const messages = [write(sent), write({ ...sent, items: [{ on: true, x: Number.NaN }] })];
  expect(await read(columns, messages, { format: avro({ registry: { url } }) })).toEqual([
    {
      ...same,
      ...{ blob: "/wA=", price: "0.10", debt: "-0.001", again: "0.256" },
      ...{ day: new Date(86_400_000), at: new Date(-1), local: new Date(-3_600_000) },
    },
    says('Column "items"'),
  ]);
});

test("writer schemas evolve, refer to others, and are each fetched once", async () => {
  const { url, register, paths, state } = await testRegistry();
  const first = register(record({ n: "int", x: "float", old: "string" }));
  const second = register(record({ x: "double", n: "long", added: "string" }));
  paths.set("/subjects/a%2Fb/versions/1", { schema: JSON.stringify({ type: "enum", name: "ns.Tag", symbols: ["T"] }) });
  const references = [{ name: "ns.Tag", subject: "a/b", version: 1 }];
  const third = register(record({ n: "int", x: "int", added: "ns.Tag" }), { references });
  const columns = { n: t.bigint(), x: t.float(), old: t.string().nullable(), added: t.string().nullable() };
  const project = await testProject({ streams: [events(columns, { format: avro({ registry: { url } }) })] });
  const messages = [
    first({ n: 1, x: 0.5, old: "o" }),
    second({ n: 2 ** 40, x: 0.1, added: "a" }),
    third(hex("020400")),
  ];
  for (const _ of [1, 2]) {
    await send(project, messages);
    await project.run();
  }
  expect(await outcomes(project, 3)).toEqual([
    { n: 1n, x: 0.5, old: "o", added: null },
    { n: 2n ** 40n, x: 0.1, old: null, added: "a" },
    { n: 1n, x: 2, old: null, added: "T" },
  ]);
  // Three schemas, one reference, and the three subjects that might have explained the fields which some writers lack.
  expect(state.requests).toBe(7);
});

test("the schema may be named in a header, and keys may be encoded or plain", async () => {
  const { url, register, paths } = await testRegistry();
  const [write, key] = [register(record({ n: "int" })), register("string")];
  paths.set("/schemas/guids/abababab-abab-abab-abab-abababababab", { schema: JSON.stringify(record({ n: "long" })) });
  const format = avro({ registry: { url } });
  const value = write({ n: 1 });
  expect(
    await read(
      { n: t.int(), key: t.string().fromKey() },
      [
        { value, key: key("k") },
        { value: hex("02"), key: "k", headers: [["__value_schema_id", hex("0000000001")]] },
        { value: hex("02"), key: "k", headers: [["__value_schema_id", hex(`01${"ab".repeat(16)}`)]] },
        { value, key: key(hex("08")) },
        { value: null, key: key("k") },
      ],
      { format },
    ),
  ).toEqual([...Array(3).fill({ n: 1, key: "k" }), says("The key can't be read"), undefined]);
  expect(await read({ id: t.int().fromKey("n") }, [{ value, key: write({ n: 7 }) }], { format })).toEqual([{ id: 7 }]);
  expect(await read({ n: t.int() }, [{ value, key: hex("0000000000000009") }], { format })).toEqual([{ n: 1 }]);
});

test("a corrupt message is a reject, however much it claims to hold", async () => {
  const { url, register } = await testRegistry();
  const write = register(record({ n: "int" }));
  const cases: [Buffer | string, string][] = [
    ['{"n":1}', "not framed"],
    [hex("000000006302"), "the registry has no schema 99"],
    [write(hex("")), "ends too soon"],
    [write(hex("0202")), "left over"],
    [write(hex("ff".repeat(20))), "over 64 bits"],
    [register(record({ a: { type: "array", items: "null" } }))(hex("feffffff0f")), "grows past"],
    [register(record({ s: "string" }))(hex("feffffff0f")), "ends too soon"],
    [register(record({ s: "string" }))(hex("02ff")), "not UTF-8"],
    [register(record({ next: ["null", "Event"] }))(Buffer.alloc(100_000, 2)), "nests over"],
    [register(record({ u: ["null", "int"] }))(hex("08")), "union branch"],
    [register({ type: "nonsense" })(hex("")), "not valid Avro"],
    [register("", { schemaType: "PROTOBUF" })(hex("")), "PROTOBUF"],
  ];
  const messages = [...cases.map(([bytes]) => bytes), write({ n: 1 })];
  const found = await read({ n: t.int() }, messages, { format: avro({ registry: { url } }) });
  expect(found).toEqual([...cases.map(([, reason]) => says(reason)), { n: 1 }]);
});

test("any bytes give JSON or a reject", async () => {
  const { url, register } = await testRegistry();
  const price = logical("bytes", "decimal", { precision: 9, scale: 2 });
  const items = ["null", "Event", price, logical("long", "timestamp-millis"), { type: "map", values: "float" }];
  const write = register(record({ items: { type: "array", items } }));
  const byte = fc.oneof(fc.constantFrom(0, 0, 2, 4, 6, 8), fc.nat(255));
  const samples = fc.sample(fc.array(byte), seeded(6, 5000));
  const messages = samples.map((bytes) => ({ key: null, headers: [], value: write(Buffer.from(bytes)) }));
  const results = await avro({ registry: { url } }).decode(messages, { readsKey: false });
  const accepted = results.flatMap((result) => ("json" in result ? [JSON.parse(result.json)] : []));
  expect(results).toHaveLength(samples.length);
  expect(accepted.length).toBeGreaterThan(10);
});

test("a registry that is down, refuses us or is not one rejects nothing, and no secret is shown", async () => {
  const { url, register, state } = await testRegistry();
  const messages = [{ key: null, headers: [], value: register(record({ n: "int" }))({ n: 1 }) }];
  const decode = (registry: Parameters<typeof avro>[0]["registry"]) =>
    avro({ registry }).decode(messages, { readsKey: false });
  const pauses = async (registry: Parameters<typeof decode>[0], reason: string) => {
    const error = await decode(registry).catch((thrown) => thrown);
    expect(error).toMatchObject({ kind: "unavailable", message: says(reason), cause: undefined });
    expect(error.stack).not.toContain("s3cret");
  };
  const decoded = [{ json: '{"n":1}' }];
  await pauses({ url: `${url}/wrong` }, "HTTP 404");
  state.authorization = `Basic ${btoa("me:s3cret@")}`;
  expect(await decode({ url, auth: { username: "me", password: "s3cret@" } })).toEqual(decoded);
  expect(await decode({ url: url.replace("//", "//me:s3cret%40@") })).toEqual(decoded);
  await pauses({ url: url.replace("//", "//me:s3cret@") }, "refused the credentials");
  state.authorization = "Bearer s3cret";
  expect(await decode({ url, auth: { token: async () => "s3cret" } })).toEqual(decoded);
  await pauses({ url, auth: { token: "s3cret\nx" } }, "token");
  state.down = true;
  await pauses({ url, auth: { token: "s3cret" } }, "can't be reached");
  expect(() => avro({ registry: { url: "me:s3cret@host" } })).toThrow(/^(?!.*s3cret).*not an HTTP URL/);
});

test("framed JSON is checked against the columns", async () => {
  const { url, register } = await testRegistry();
  const write = register({ type: "object" }, { schemaType: "JSON" });
  const framed = ['{"n":9223372036854775807}', '{"n":1.5}'].map((json) => write(Buffer.from(json)));
  const messages = [...framed, '{"n":1}', register("int")(1)];
  expect(await read({ n: t.bigint() }, messages, { format: jsonSchema({ registry: { url } }) })).toEqual([
    { n: 2n ** 63n - 1n },
    ...['Column "n"', "not framed", "is AVRO"].map(says),
  ]);
});

test("a decoder's throw is a reject, and what it gives is not coerced", async () => {
  const given = [{ n: 2n ** 62n }, { n: Number.NaN }, { n: new Date(Number.NaN) }, undefined];
  const format = decoder(async ([index = 0]) => {
    if (index === 9) throw new Error("bad magic");
    return given[index] as object;
  });
  expect(
    await read(
      { n: t.bigint().nullable() },
      [0, 1, 2, 3, 9].map((index) => Buffer.of(index)),
      { format },
    ),
  ).toEqual([{ n: 2n ** 62n }, ...['Column "n"', 'Column "n"', "must give an object", "bad magic"].map(says)]);
});
