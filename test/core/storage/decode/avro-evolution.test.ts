import { avro, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { layoutOf } from "../../../../core/plan/table-spec.ts";
import { testProject } from "../../project.ts";
import { events, outcomes, send } from "./reading.ts";
import { testRegistry } from "./registry.ts";

const subject = "events-value";
const record = (fields: object[], name = "Event", more = {}) => ({ type: "record", name, fields, ...more });
const field = (name: string, type: unknown, more = {}) => ({ name, type, ...more });

async function decoded(options: Parameters<typeof avro>[0], columns: Parameters<typeof events>[0], values: Buffer[]) {
  const messages = values.map((value) => ({ key: null, headers: [], value }));
  const results = await avro(options).decode(messages, { readsKey: false, stream: layoutOf(events(columns).spec) });
  return results.map((result) => ("json" in result ? JSON.parse(result.json) : result.reject));
}

test("a field that a writer lacks has its default, of any type and at any depth", async () => {
  const { url, register } = await testRegistry();
  const items = (...more: object[]) =>
    field("items", { type: "array", items: record([field("n", "int"), ...more], "Item") });
  const old = register(record([items()]), { subject });
  const added = [
    field("big", "long", { default: "BIG" }),
    field("price", { type: "bytes", logicalType: "decimal", precision: 4, scale: 2 }, { default: "\u00fb." }),
    field("day", { type: "int", logicalType: "date" }, { default: 1 }),
    field("kind", { type: "enum", name: "K", symbols: ["A", "B"], default: "A" }, { default: "B" }),
    field("note", ["string", "null"], { default: "none" }),
    field("at", record([field("x", "double"), field("default", "int", { default: 2 })], "P"), { default: { x: 1.5 } }),
    // A default that doesn't fit is none.
    field("broken", "string", { default: null }),
    field("tags", { type: "map", values: "boolean" }, { default: { a: true } }),
  ];
  const schema = JSON.stringify(record([items(field("unit", "string", { default: "kg" })), ...added]));
  register("", { subject, schema: schema.replace('"BIG"', "9223372036854775807") });
  const columns = {
    ...Object.fromEntries(added.map(({ name }) => [name, t.json()])),
    items: t.list(t.struct({ n: t.int(), unit: t.string() })),
  };
  expect(await decoded({ registry: { url } }, columns, [old({ items: [{ n: 1 }] })])).toEqual([
    {
      ...{ items: [{ n: 1, unit: "kg" }], big: "9223372036854775807", price: "-12.34", day: "1970-01-02" },
      ...{ kind: "B", note: "none", at: { x: 1.5, default: 2 }, tags: { a: true } },
    },
  ]);
});

test("a column may have any name that its field has had, in a record that was renamed too", async () => {
  const { url, register } = await testRegistry();
  const first = register(record([field("a", "string", { default: "unused" })]), { subject });
  const second = register(record([field("b", "string", { aliases: ["a"] })], "Sale", { aliases: ["Event"] }), {
    subject,
  });
  const third = register(record([field("c", "string", { aliases: ["b"], default: "unused" })], "ns.Sale"), { subject });
  const columns = { a: t.string(), b: t.string().nullable(), c: t.string() };
  const found = await decoded({ registry: { url } }, columns, [
    first({ a: "1" }),
    second({ b: "2" }),
    third({ c: "3" }),
  ]);
  expect(found).toEqual(["1", "2", "3"].map((text) => ({ a: text, b: text, c: text })));
});

test("the versions are those of the record's own subject, of a chosen one, or of a schema in the code", async () => {
  const { url, register, state } = await testRegistry();
  const withDefault = (text: string, name = "Event") => record([field("s", "string", { default: text })], name);
  const sent = [register(record([]))({})];
  register(withDefault("by record"), { subject: "Event" });
  register(withDefault("chosen"), { subject: "chosen" });
  register(withDefault("of another type", "Other"), { subject: "other" });
  const read = async (options: object) =>
    (await decoded({ registry: { url }, ...options }, { s: t.string() }, sent))[0].s;
  expect(await read({})).toBe("by record");
  expect(await read({ subject: "chosen" })).toBe("chosen");
  expect(await read({ subject: "other" })).toBeUndefined();
  state.requests = 0;
  expect(await read({ schema: withDefault("in code") })).toBe("in code");
  expect(state.requests).toBe(1);
});

test("no version that is registered later changes a row, and one that explains a reject lets it be retried", async () => {
  const { url, register } = await testRegistry();
  const version = (defaults: Record<string, string>) =>
    register(record(Object.entries(defaults).map(([name, text]) => field(name, "string", { default: text }))), {
      subject,
    });
  const columns = { currency: t.string(), note: t.string().nullable() };
  const streams = (more = {}) => [events({ ...columns, ...more }, { format: avro({ registry: { url } }) })];
  const old = version({});
  const project = await testProject({ streams: streams() });
  await send(project, [old({})]);
  await project.run();
  expect(await outcomes(project, 1)).toEqual([expect.stringContaining('Column "currency"')]);

  version({ currency: "EUR" });
  expect(await project.app.retryRejects("events")).toEqual({ accepted: 1, rejected: 0 });
  expect(await outcomes(project, 1)).toEqual([{ currency: "EUR", note: null }]);

  // An added column has another process decode the history again.
  version({ currency: "USD", note: "late", tier: "basic" });
  await project.closeAll();
  project.app = await project.another({ streams: streams({ tier: t.string().nullable() }) });
  await project.run();
  expect(await outcomes(project, 1)).toEqual([{ currency: "EUR", note: null, tier: "basic" }]);
});

test("with a reader's schema, a name that has been given to another field means that field", async () => {
  const { url, register } = await testRegistry();
  const long = (name: string, more = {}) => field(name, "long", more);
  const first = register(record([long("price"), long("total"), long("tax")]), { subject });
  const renamed = [long("net", { aliases: ["price"] }), long("vat", { aliases: ["tax"] })];
  const second = register(record([...renamed, long("total")]), { subject });
  const schema = record([...renamed, long("price", { aliases: ["total"] }), long("tax", { default: -1 })]);
  const third = register(schema, { subject });
  const columns = { net: t.int(), price: t.int(), vat: t.int(), tax: t.int() };
  const row = { net: 2, price: 20, vat: 3, tax: -1 };
  const messages = [first({ price: 2, total: 20, tax: 3 }), second({ net: 2, total: 20, vat: 3 }), third(row)];
  expect(await decoded({ registry: { url }, schema }, columns, messages)).toMatchObject([row, row, row]);
});

test("a reader's schema applies whatever the writer calls its record", async () => {
  const { url, register } = await testRegistry();
  const schema = record([field("n", "int", { default: 7 })], "Payment");
  const found = await decoded({ registry: { url }, schema }, { n: t.int().nullable() }, [register(record([]))({})]);
  expect(found).toEqual([{ n: 7 }]);
});
