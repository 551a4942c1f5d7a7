import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { avro, jsonSchema, protobuf, t, table } from "continuum-pipeline";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { packageRoot } from "../../../../app/own-package.ts";
import { ThreadPool } from "../../../../connectors/node-host/thread-pool.ts";
import { streamSpec } from "../../../../core/plan/stream-spec.ts";
import { layoutOf } from "../../../../core/plan/table-spec.ts";
import { encodeHeaders } from "../../../../core/ports/headers.ts";
import { exactJsonSql } from "../../../../core/sql/live-rows.ts";
import { ident } from "../../../../core/sql/text.ts";
import { decode } from "../../../../core/storage/source/decode/decode.ts";
import { damaged, edits } from "../../../damage.ts";
import { seeded } from "../../../laws/seeds.ts";
import { testProject } from "../../project.ts";
import { addRecord, finish, spooling } from "../spooling.ts";
import { avroRecord, columnsOf, dice, protoFile, varint, zigzag } from "./random-schemas.ts";
import { events, outcomes, send } from "./reading.ts";
import { record, testRegistry } from "./registry.ts";

const { sql, task, newSpool, newPath } = await spooling();

async function streamOf(columns, format) {
  const all = { ...columns, logged: t.timestamp().fromTimestamp() };
  const stream = streamSpec("events", { columns: all, time: "logged", format });
  await format.open({ root: "/", stream: layoutOf(stream) });
  return stream;
}

async function outcomesOf(stream, messages) {
  const { table: rows } = await decode(task, stream, messages);
  const values = Object.entries(stream.columns).map(([name, type]) => exactJsonSql(ident(name), type));
  const row = `CASE WHEN _reject IS NULL AND NOT _dead THEN json_array(${values})::VARCHAR END`;
  return sql.rows(`SELECT _dead, _reject, ${row} FROM ${rows} ORDER BY _offset`);
}

function spooled(stream, messages, threads = undefined) {
  const spool = newSpool(stream, { threads });
  for (const [offset, message] of messages.entries()) {
    const { value, key, headers } = Buffer.isBuffer(message) ? { value: message } : message;
    addRecord(spool, { offset, loggedAt: 5, value, key, headers: headers && encodeHeaders(headers) });
  }
  return finish(spool);
}

/** Holds a bulk read to what the format's JSON and SQL make of the same messages, and says how many a plan read. */
async function expectAgreement(stream, messages, threads = undefined) {
  const found = await spooled(stream, messages, threads);
  if (!found.decoded) return 0;
  const mark = sql.mark();
  const expected = await outcomesOf(stream, { relation: found.relation });
  const actual = await outcomesOf(stream, found);
  await sql.dropSince(mark);
  expect(actual.length).toBe(messages.length);
  const at = actual.findIndex((outcome, index) => JSON.stringify(outcome) !== JSON.stringify(expected[index]));
  expect(actual[at], (messages[at]?.value ?? messages[at])?.toString("hex")).toEqual(expected[at]);
  return messages.length - found.decoded.doubtful;
}

/** Sound payloads, and as many again with a few bytes changed. */
function payloads(write, seed) {
  const changes = fc.sample(edits, { seed, numRuns: 150 });
  return [...changes.map(() => write()), ...changes.map((each) => damaged(write(), each))];
}

async function checkLaw(seed, runs, caseOf) {
  const counts = { schemas: 0, withPlans: 0, messages: 0, byPlan: 0 };
  const law = fc.asyncProperty(fc.noBias(fc.noShrink(fc.nat())), async (caseSeed) => {
    const { stream, messages } = await caseOf(dice(caseSeed), caseSeed);
    const byPlan = await expectAgreement(stream, messages);
    counts.schemas++;
    counts.withPlans += Math.sign(byPlan);
    counts.messages += messages.length;
    counts.byPlan += byPlan;
  });
  await fc.assert(law, seeded(seed, runs));
  if (process.env.CONTINUUM_RUNS) console.log(counts);
  expect(counts.byPlan).toBeGreaterThan(counts.messages / 10);
}

/** Registers a schema under an id that every case uses, since each has a format of its own. */
function serve({ paths }, registered, indexes = []) {
  paths.set("/schemas/ids/1", registered);
  return (payload) => Buffer.concat([Buffer.of(0, 0, 0, 0, 1, ...indexes), payload]);
}

test("with any Avro schema and columns, sound and damaged messages are read as their JSON is", async () => {
  const registry = await testRegistry();
  await checkLaw(1, 3, async (d, seed) => {
    const { schema, write, fields } = avroRecord(d);
    const frame = serve(registry, { schema: JSON.stringify(schema) });
    const stream = await streamOf(columnsOf(d, fields), avro({ registry: { url: registry.url } }));
    return { stream, messages: payloads(write, seed).map(frame) };
  });
});

test("with any Protobuf schema and columns, sound and damaged messages are read as their JSON is", async () => {
  const registry = await testRegistry();
  await checkLaw(2, 3, async (d, seed) => {
    const { text, name, write, fields } = protoFile(d);
    const frame = serve(registry, { schema: text, schemaType: "PROTOBUF" }, [0]);
    const columns = columnsOf(d, fields);
    const file = newPath();
    writeFileSync(file, text);
    // A file's format refuses a column that needs a field which it lacks.
    const isFromFile = d.chance(0.3) && (await streamOf(columns, protobuf({ file, message: name })).catch(() => false));
    const stream = isFromFile || (await streamOf(columns, protobuf({ registry: { url: registry.url } })));
    return {
      stream,
      messages: payloads(write, seed).map((payload) => (isFromFile && d.chance(0.7) ? payload : frame(payload))),
    };
  });
});

const twice = (messages) => [...messages, ...messages];

test("each version of a schema has a plan, with the aliases and defaults of the others", async () => {
  const { url, register } = await testRegistry();
  const subject = "events-value";
  const old = register(record({ client: "string", n: "int" }), { subject });
  const fields = [
    { name: "customer", type: "string", aliases: ["client"] },
    { name: "tags", type: { type: "array", items: "string" }, default: ["a"] },
  ];
  const next = register({ ...record({}), fields }, { subject });
  const columns = { customer: t.string(), tags: t.list(t.string()), n: t.int().nullable() };
  const stream = await streamOf(columns, avro({ registry: { url } }));
  expect(await expectAgreement(stream, twice([old({ client: "x", n: 1 }), next({ customer: "y", tags: [] })]))).toBe(4);
});

test("a frame's indexes choose its plan, and a field that an older writer renamed or lacks is found by its number", async () => {
  const { url, register } = await testRegistry();
  const version = (messages) =>
    register("", { subject: "events-value", schemaType: "PROTOBUF", schema: `syntax = "proto3"; ${messages}` });
  const old = version("message A { int32 count = 1; } message B { string other = 1; int32 n = 2; string label = 3; }");
  version("message A { int32 n = 1; string label = 2; }");
  const stream = await streamOf({ n: t.int(), label: t.string() }, protobuf({ registry: { url } }));
  const messages = ["000807", "02020a0161100a"].map((hex) => old(Buffer.from(hex, "hex")));
  expect(await expectAgreement(stream, twice(messages))).toBe(4);
});

test("a plan passes over a message whose key is encoded, or whose header says how to read it", async () => {
  const { url, register } = await testRegistry();
  const [value, other, key] = [record({ n: "int" }), record({ a: "string", n: "int" }), "string"].map((schema) =>
    register(schema),
  );
  const columns = {
    n: t.int(),
    key: t.string().fromKey().nullable(),
    trace: t.string().fromHeader("trace").nullable(),
  };
  const stream = await streamOf(columns, avro({ registry: { url } }));
  const usual = [
    { value: value({ n: 1 }), key: Buffer.from("k"), headers: [["trace", "t"]] },
    { value: value({ n: 2 }), key: Buffer.of() },
    { value: null },
  ];
  const idOf = (write) => write(Buffer.of());
  const unusual = [
    { key: key("k") },
    { key: Buffer.of(0xff) },
    { key: Buffer.from("\x02k"), headers: [["__key_schema_id", idOf(key)]] },
    { headers: [["__value_schema_id", idOf(other)]] },
    { headers: [["__continuum_format", "json"]] },
  ].map((parts) => ({ value: value({ n: 3 }), ...parts }));
  expect(await expectAgreement(stream, [...usual, ...unusual])).toBe(usual.length);
});

test("a payload that only looks like a frame, since a header names its schema, has no other schema looked up", async () => {
  const { url, register, state } = await testRegistry();
  const write = register(record({ n: "int", text: "string" }));
  const message = { value: Buffer.from("\0\x06abc"), headers: [["__value_schema_id", write(Buffer.of())]] };
  const stream = await streamOf({ text: t.string() }, avro({ registry: { url } }));
  const found = await outcomesOf(stream, await spooled(stream, [message, message]));
  expect(found.map(([, , row]) => JSON.parse(row)[0])).toEqual(["abc", "abc"]);
  expect(state.requests).toBe(1);
});

test("a table's writes are read by a plan, and the keys of its tombstones by the format", async () => {
  const { url, register } = await testRegistry();
  const [value, key] = [record({ id: "int", n: "int" }), record({ id: "int" }, "Key")].map((schema) =>
    register(schema),
  );
  const columns = { id: t.int(), n: t.int(), at: t.timestamp().fromTimestamp() };
  const { spec } = table("rows", { columns, key: "id", time: "at", format: avro({ registry: { url } }) });
  const messages = [1, 2].flatMap((id) =>
    [value({ id, n: 7 }), null].map((each) => ({ key: key({ id }), value: each })),
  );
  expect(await expectAgreement(spec, messages)).toBe(2);
});

test("a message whose JSON would be too long is rejected, though a plan writes none", async () => {
  const { url, register } = await testRegistry();
  const long = "x".repeat(3000);
  const items = ["null", record({ [long]: "null" }, "Wide"), { type: "enum", name: "Long", symbols: [long] }];
  const write = register(
    record({ n: "int", unread: { type: "array", items }, nulls: { type: "array", items: "null" } }),
  );
  const of = (item, nulls = []) =>
    write(Buffer.concat([zigzag(1), zigzag(20), ...Array(20).fill(item), varint(0), ...nulls, varint(0)]));
  const messages = [of(zigzag(0)), of(zigzag(1)), of(Buffer.of(4, 0)), of(zigzag(0), [zigzag(2 ** 31 - 1)])];
  expect(await expectAgreement(await streamOf({ n: t.int() }, avro({ registry: { url } })), messages)).toBe(1);
});

test("a schema that nests too deeply for a plan still has its messages read", async () => {
  const { url, register } = await testRegistry();
  const chain = Array.from(
    { length: 1500 },
    (_, at) => `message M${at} { int32 n = 1; M${(at + 1) % 1500} next = 2; }`,
  );
  const write = register("", { schemaType: "PROTOBUF", schema: `syntax = "proto3"; ${chain.join("\n")}` });
  const stream = await streamOf({ n: t.int() }, protobuf({ registry: { url } }));
  const found = await outcomesOf(stream, await spooled(stream, twice([write(Buffer.of(0, 8, 7))])));
  expect(found.map(([, , row]) => Number(JSON.parse(row)[0]))).toEqual([7, 7]);
});

test("threads read Avro, Protobuf and framed JSON, and give the format no message", async () => {
  const { url, register } = await testRegistry();
  const name = "n".repeat(100);
  const schema = 'syntax = "proto3"; message A { string name = 1; }';
  const cases = [
    [avro, register(record({ name: "string" }))({ name })],
    [protobuf, register("", { schemaType: "PROTOBUF", schema })(Buffer.from(`\0\n${String.fromCharCode(100)}${name}`))],
    [jsonSchema, register({}, { schemaType: "JSON" })(Buffer.from(JSON.stringify({ name })))],
  ];
  const threads = new ThreadPool({ script: join(packageRoot(), "dist/app/cli/spool-thread-main.js"), count: 1 });
  const run = vi.spyOn(threads, "run");
  for (const [formatOf, message] of cases) {
    const format = formatOf({ registry: { url } });
    const toJson = vi.spyOn(format, "decode");
    const stream = await streamOf({ name: t.string() }, format);
    const { table: rows } = await decode(task, stream, await spooled(stream, Array(3000).fill(message), threads));
    expect(await sql.rows(`SELECT name, count(*)::INT FROM ${rows} GROUP BY ALL`)).toEqual([[name, 3000]]);
    expect(toJson).not.toHaveBeenCalled();
  }
  expect(run.mock.settledResults.map(({ value }) => value.rows)).toEqual([3000, 3000, 3000]);
  await threads.close();
});

test("a registry that is down fails a spool with its own error, and is asked no more for later groups", async () => {
  const { url, register, state } = await testRegistry();
  const stream = await streamOf({ n: t.int() }, avro({ registry: { url } }));
  const message = register(record({ n: "int" }))({ n: 1 });
  state.down = true;
  const requestsFor = async (messages) => {
    state.requests = 0;
    const failure = { kind: "unavailable", message: expect.stringMatching(/^[^.]*registry/) };
    await expect(spooled(stream, messages)).rejects.toMatchObject(failure);
    return state.requests;
  };
  expect(await requestsFor(Array(62_000).fill(message))).toBe(await requestsFor([message, message]));
});

test("messages that plans have read can be erased, retried, and read again for an added column", async () => {
  const { url, register, paths } = await testRegistry();
  const [known, late] = [1, 2].map(() => register(record({ n: "int", note: "string" })));
  const withheld = paths.get("/schemas/ids/2");
  paths.delete("/schemas/ids/2");
  const format = avro({ registry: { url } });
  const toJson = vi.spyOn(format, "decode");
  const project = await testProject({ streams: [events({ n: t.int() }, { format })] });
  await send(
    project,
    [known, known, known, late].map((write, n) => write({ n, note: `#${n}` })),
  );
  await project.run();
  expect(toJson.mock.calls.flatMap(([messages]) => messages)).toHaveLength(1);
  expect(await outcomes(project, 4)).toEqual([{ n: 0 }, { n: 1 }, { n: 2 }, expect.stringContaining("no schema 2")]);

  paths.set("/schemas/ids/2", withheld);
  expect(await project.app.retryRejects("events")).toEqual({ accepted: 1, rejected: 0 });
  await project.app.erase("events", { where: { n: 1 }, yes: true });
  await project.app.archive();
  await project.closeAll();
  project.app = await project.another({ streams: [events({ n: t.int(), note: t.string() }, { format })] });
  await project.run();
  expect(await outcomes(project, 4)).toEqual([
    { n: 0, note: "#0" },
    undefined,
    { n: 2, note: "#2" },
    { n: 3, note: "#3" },
  ]);
});
