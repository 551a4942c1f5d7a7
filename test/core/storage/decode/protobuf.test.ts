import { count, job, protobuf, t, table } from "continuum-pipeline";
import fc from "fast-check";
import protobufjs from "protobufjs";
import descriptors from "protobufjs/ext/descriptor.js";
import { expect, test } from "vitest";
import { layoutOf } from "../../../../core/plan/table-spec.ts";
import { liveDecoder } from "../../../../core/storage/source/live-decode/decoder.ts";
import { seeded } from "../../../laws/seeds.ts";
import { columnsOnly, testProject } from "../../project.ts";
import { emptyOrder, frame, fullOrder, hex, orderColumns, protobufRegistry } from "./protobuf-frames.ts";
import { events, outcomes, send } from "./reading.ts";
import { testRegistry } from "./registry.ts";

const says = (text: string) => expect.stringContaining(text);
type Columns = Parameters<typeof events>[0];
type Sent = Buffer | ReturnType<typeof frame>;

/** What the format gives for each message, without a project: its fields, or the reason for its reject. */
async function decoded(url: string, columns: Columns | undefined, sent: readonly Sent[], options = {}) {
  const format = protobuf({ registry: { url }, ...options });
  const stream = columns && layoutOf(events(columns).spec);
  const messages = sent.map((one) => ({ key: null, ...("value" in one ? one : { value: one, headers: [] }) }));
  const results = await format.decode(messages, { readsKey: false, stream });
  return results.map((result) => ("json" in result ? JSON.parse(result.json) : result.reject));
}

/** A registry with one proto3 schema, and the function that frames the hex of its first message. */
async function withSchema(text: string) {
  const registry = await testRegistry();
  const add = (schema: string) => {
    const extra = { subject: "events-value", schemaType: "PROTOBUF", schema: `syntax = "proto3"; ${schema}` };
    const write = registry.register("", extra);
    return (payload: string) => write(hex(`00${payload}`));
  };
  return { ...registry, add, write: add(text) };
}

test("a serializer's frames give the same rows in bulk, live, and with no registry once they are archived", async () => {
  const { url, state } = await protobufRegistry();
  const stream = events(orderColumns, { format: protobuf({ registry: { url } }) });
  const byStatus = job(
    "by-status",
    stream.groupBy("status").aggregate(() => ({ orders: count() })),
  );
  const project = await testProject({ jobs: [byStatus] });
  const messages = ["full", "empty", "unknownStatus"].map(frame);
  const rows = [fullOrder, emptyOrder, { ...emptyOrder, orderId: 7n, status: "9", payment: "card", card: "visa" }];
  await send(project, messages);
  await project.run();
  expect(await outcomes(project, 3)).toEqual(rows);

  const counted = async () =>
    (await project.app.query(byStatus)).map(({ status, orders }) => `${status} ${orders}`).sort();
  await project.live(async () => {
    await send(project, messages);
    await expect.poll(counted, { timeout: 30_000 }).toEqual(["9 2", "NEW 2", "PAID 2"]);
  });
  await project.app.archive();
  state.down = true;
  const withColdCache = events(orderColumns, { format: protobuf({ registry: { url } }) });
  const again = job(
    "by-status",
    withColdCache.groupBy("status").aggregate(() => ({ orders: count() })),
  );
  const other = await project.another({ jobs: [again] });
  await other.rerun(again);
  expect(await counted()).toEqual(["9 2", "NEW 2", "PAID 2"]);
  const stored = (await other.query("events")).map(({ logged, ...row }) => columnsOnly(row));
  expect(stored).toEqual(rows.flatMap((row) => [row, row]));
});

test("the live decoder takes every type that Protobuf gives, and leaves none to SQL", async () => {
  const { url } = await protobufRegistry();
  const writer = liveDecoder(events(orderColumns, { format: protobuf({ registry: { url } }) }).spec)();
  for (const [offset, { value }] of ["full", "empty", "unknownStatus"].map(frame).entries())
    writer.add(offset, 0, value, 0, -1, 0, value.length, 0, 0);
  expect((await writer.finish()).outcomes).toEqual(Array(3).fill(expect.any(Array)));
});

test("a schema reads the same as text and as a descriptor, through nested indexes and headers", async () => {
  const messages = ["full", "refund", "refundInHeader", "key", "bareReading", "reading"].map(frame);
  const asText = await decoded((await protobufRegistry()).url, undefined, messages);
  expect(await decoded((await protobufRegistry("descriptor")).url, undefined, messages)).toEqual(asText);
  const defaults = { sensor: "s", ceiling: "9007199254740993", tag: "YWJjZA==" };
  expect(asText).toEqual([
    expect.objectContaining({
      by_id: { 0: { sku: "z", unit_count: 0 }, "-9007199254740993": { sku: "", unit_count: 0 } },
      placed_at: "1969-12-31T23:59:59.123456789Z",
      wait: "-1.5s",
      changed: "order_id,buyer.display_name",
    }),
    ...[7, 8, 7].map((id) => ({ order_id: id })),
    { ...defaults, site: "home", unit: "KELVIN", plain: [], packed: [] },
    { ...defaults, level: 0, site: "", unit: 7, plain: [1, -1], packed: [2, 3] },
  ]);
});

test("a column's type chooses how a field is read", async () => {
  const { url } = await protobufRegistry();
  const columns = {
    status: t.int(),
    wait: t.float(),
    placed: t.bigint().from("placedAt", "seconds"),
    x: t.int().from("labels", "x"),
    inside: t.string().from("detail", "displayName"),
    buyer: t.json(),
    partyId: t.bigint().from("buyer", "party_id"),
  };
  expect(await decoded(url, columns, [frame("full")])).toEqual([
    {
      ...{ status: 1, wait: "-1500", placedAt: { seconds: -1 }, labels: { x: 1 } },
      detail: { "@type": "type.googleapis.com/common.Party", displayName: "in" },
      buyer: { party_id: "9007199254740993", display_name: "Zoë" },
    },
  ]);
  const only = await decoded(url, { orderId: t.int() }, ["refund", "key"].map(frame), { message: "Order.Refund" });
  expect(only).toEqual([{ orderId: 7 }, says("it is a shop.v1.OrderKey")]);
});

test("what Java registers and Protobuf's rules allow is read", async () => {
  const { url, write } = await withSchema(`import "confluent/meta.proto"; import "google/type/date.proto";
    import "google/type/money.proto"; import "google/protobuf/any.proto"; import "google/protobuf/descriptor.proto";
    extend google.protobuf.FieldOptions { string unit = 5000; }
    message M {
      repeated TagsEntry tags = 1 [(confluent.field_meta) = { doc: "d", params: [{ key: "k", value: "v" }] }];
      repeated int32 n = 2 [(unit) = "m"];
      oneof o { int32 a = 3; string constructor = 4; }
      google.type.Date day = 5; google.type.Money price = 6; google.protobuf.Any any = 7;
      message TagsEntry { option map_entry = true; string key = 1; int32 value = 2; }
    }`);
  const columns = { tags: t.json(), n: t.json(), o: t.string(), a: t.int(), constructor: t.string() };
  const wellKnown = { day: t.timestamp(), price: t.decimal(9, 2), any: t.json() };
  const results = [
    // A repeated key, a list that is partly packed, both members of a oneof, and a field that the schema lacks.
    ...(await decoded(url, columns, [
      write("0a050a016b1001 0a050a016b1002 1001 12020203 1805 220178 7801".replaceAll(" ", "")),
    ])),
    ...(await decoded(url, wellKnown, [write("2a0708e80f1002181d3207100c1880e59a773a080a03782f591201ff")])),
  ];
  expect(results).toEqual([
    { tags: { k: 2 }, n: [1, 2, 3], o: "constructor", constructor: "x" },
    { day: "2024-02-29", price: "12.25", any: { "@type": "x/Y", value: "/w==" } },
  ]);
});

test("money's amount is read beside its currency, and a field that columns want in two shapes says so", async () => {
  const { url, write } = await withSchema(
    'import "google/type/money.proto"; message M { google.type.Money price = 1; }',
  );
  const sent = [write("0a0c0a03455552100c1880e59a77")];
  const currency = t.string().nullable().from("price", "currencyCode");
  expect(await decoded(url, { amount: t.decimal(9, 2).from("price", "amount"), currency }, sent)).toEqual([
    { price: { amount: "12.25", currencyCode: "EUR" } },
  ]);
  expect(await decoded(url, { price: t.decimal(9, 2), currency }, sent)).toEqual([says('.from(FIELD, "amount")')]);
});

test("the escapes in a default are bytes", async () => {
  const { url, register } = await testRegistry();
  const schema = String.raw`message M {
    optional string octal = 1 [default = "caf\303\251"]; optional string mixed = 2 [default = 'é\xc3\xa9${"\\u00e9"}\\' "😀"];
    optional bytes high = 3 [default = "\377"]; optional bytes text = 4 [default = "é"]; }`;
  const file = descriptors.FileDescriptorProto.encode({
    messageType: [
      {
        name: "M",
        field: [
          { name: "octal", number: 1, label: 1, type: 9, defaultValue: "café" },
          { name: "high", number: 3, label: 1, type: 12, defaultValue: String.raw`\377` },
        ],
      },
    ],
  }).finish();
  const sent = [schema, Buffer.from(file).toString("base64")].map((each) =>
    register("", { schemaType: "PROTOBUF", schema: each })(hex("00")),
  );
  expect(await decoded(url, undefined, sent)).toEqual([
    { octal: "café", mixed: "ééé\\😀", high: "/w==", text: "w6k=" },
    { octal: "café", high: "/w==" },
  ]);
});

test("editions and groups are read", async () => {
  const { url, register } = await testRegistry();
  const add = (schema: string) => register("", { schemaType: "PROTOBUF", schema });
  const edition = add(`edition = "2023";
    message M { int32 a = 1; int32 b = 2 [features.field_presence = IMPLICIT]; sint64 c = 3 [default = -5]; }`);
  const grouped = add("message M { repeated group Part = 1 { optional int32 n = 2; } }");
  const found = await decoded(url, undefined, [edition(hex("00")), grouped(hex("000b10070c"))]);
  expect(found).toEqual([{ b: 0, c: -5 }, { part: [{ n: 7 }] }]);
});

test("a field that an older writer lacks is found by its number, or has its default", async () => {
  const { url, write, add } = await withSchema("message M { string client = 1; }");
  add("message M { string customer = 1; int32 count = 2; int32 maybe = 3; repeated string tags = 4; }");
  const columns = {
    customer: t.string(),
    count: t.int(),
    maybe: t.int().nullable(),
    tags: t.list(t.string()),
    no: t.int(),
  };
  expect(await decoded(url, columns, [write("0a0161")])).toEqual([{ customer: "a", count: 0, tags: [] }]);
});

test("a bad message is a reject of its own that says why, and a registry that is down is none", async () => {
  const { url, write, add, register, state } = await withSchema(
    'import "google/protobuf/any.proto"; message M { string s = 1; M next = 2; google.protobuf.Any any = 3; }',
  );
  const nest = (levels: number, wrap: (inner: Uint8Array) => Uint8Array): string =>
    Buffer.from(Array.from({ length: levels }).reduce<Uint8Array>(wrap, Buffer.of())).toString("hex");
  const field = (tag: number, inner: Uint8Array) => protobufjs.Writer.create().uint32(tag).bytes(inner).finish();
  const packed = (inner: Uint8Array) => field(26, Buffer.concat([hex("0a022f4d"), field(18, inner)]));
  const proto2 = register("", { schemaType: "PROTOBUF", schema: "message R { required string s = 1; }" });
  const cases: [Buffer, string][] = [
    [hex("0a0161"), "not framed"],
    [hex("000000006300"), "the registry has no schema 99"],
    [write("").subarray(0, 5), "message indexes"],
    [hex("0000000001feffffff0f"), "message indexes"],
    [hex("0000000001040002"), "no message at the indexes [0, 1]"],
    [write("0a0561"), "ends too soon"],
    [write("0affffffff07"), "ends too soon"],
    [write("0f"), "corrupt"],
    [write("0a01ff"), "not UTF-8"],
    [write(nest(101, (inner) => field(18, inner))), "nests over 100 deep"],
    [write(nest(101, packed)), "nests over 100 deep"],
    [proto2(hex("00")), 'lacks the required field "s"'],
    [proto2(hex("000a01ff")), "not UTF-8"],
    [add("message M {\n Missing m = 1; }")(""), 'line 2: the field "m" has the unknown type "Missing"'],
    [register("string")("s"), "that schema is AVRO"],
  ];
  const found = await decoded(url, undefined, [...cases.map(([bytes]) => bytes), write("0a0161")]);
  expect(found).toEqual([...cases.map(([, reason]) => says(reason)), { s: "a" }]);
  state.down = true;
  await expect(decoded(url, undefined, [write("")])).rejects.toMatchObject({ kind: "unavailable" });
});

test("any damage to a frame gives JSON or a reject", async () => {
  const { url } = await protobufRegistry();
  const { value } = frame("full");
  const edits = fc.array(fc.tuple(fc.integer({ min: 5, max: value.length - 1 }), fc.nat(255)), {
    minLength: 1,
    maxLength: 3,
  });
  const damaged = fc.sample(edits, seeded(8, 600)).map((changes) => {
    const bytes = Buffer.from(value);
    for (const [at, byte] of changes) bytes[at] = byte;
    return bytes;
  });
  const cut = Array.from(value, (_, length) => value.subarray(0, length));
  for (const columns of [undefined, orderColumns]) {
    const kinds = (await decoded(url, columns, [...damaged, ...cut])).map((result) => typeof result);
    expect(new Set(kinds)).toEqual(new Set(["object", "string"]));
  }
});

test("a table's tombstones name rows by Protobuf keys", async () => {
  const { url } = await protobufRegistry();
  const orders = table("events", {
    format: protobuf({ registry: { url } }),
    columns: { orderId: t.bigint(), at: t.timestamp().fromTimestamp() },
    key: "orderId",
    time: "at",
  });
  const current = job(
    "current",
    orders.groupBy("orderId").aggregate(() => ({ rows: count() })),
  );
  const project = await testProject({ jobs: [current] });
  const ids = async () => (await project.app.query(current)).map(({ orderId }) => orderId).sort();
  await send(project, [frame("unknownStatus"), frame("empty"), { value: null, key: frame("key").value }]);
  await project.run();
  expect(await ids()).toEqual([0n]);
});
