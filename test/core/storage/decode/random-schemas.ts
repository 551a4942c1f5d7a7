import { t } from "continuum-pipeline";

// Random schemas of Avro and Protobuf, columns that mostly fit them, and messages. The encoders share no code with the readers.

/** Choices from a seed. A schema, its columns and its values depend on each other too much for fast-check's combinators. */
export function dice(seed) {
  let state = seed;
  const fraction = () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return (Math.imul(state ^ (state >>> 15), 0x2c1b3c6d) >>> 0) / 2 ** 32;
  };
  const below = (end) => Math.floor(fraction() * end);
  const pick = (choices) => choices[below(choices.length)];
  const chance = (share) => fraction() < share;
  const some = (max, make) => Array.from({ length: below(max + 1) }, (_, at) => make(at));
  let names = 0;
  return { below, pick, chance, some, name: (start) => `${start}${names++}` };
}

export function varint(value) {
  const bytes = [];
  let rest = BigInt.asUintN(64, BigInt(value));
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return Buffer.from([...bytes, Number(rest)]);
}

export const zigzag = (value) => varint((BigInt(value) << 1n) ^ (BigInt(value) >> 63n));
const join = (...parts) => Buffer.concat(parts.flat(3));
const packed = (Kind, value) => Buffer.from(Kind.of(value).buffer);

const edges = [2n ** 31n, 2n ** 32n, 2n ** 49n, 2n ** 53n, 2n ** 63n, 253_402_300_800_000n, 62_135_596_800_000n];
const oddDoubles = [-0, 0.1, 1e-7, 1e15, 1e20, 1e21, 2 ** 81, 5e-324, 1e308, Number.NaN, Infinity, -Infinity];
const oddTexts = ["", "é😀", '"\\\n', "\0", "\uFEFFa", "true", "1.50", "2026-01-01T00:00:00Z", `${"x".repeat(70)}é`];
const oddShare = 0.04;

function integer(d, bits, usual = 1000n) {
  const value = d.chance(oddShare) ? d.pick(edges) + BigInt(d.below(3) - 1) : usual + BigInt(d.below(2000) - 1000);
  return BigInt.asIntN(bits, d.chance(0.1) ? -value : value);
}

const double = (d) => (d.chance(0.15) ? d.pick(oddDoubles) : (d.below(2000) - 1000) / 8);
const text = (d) => Buffer.from(d.chance(0.3) ? d.pick(oddTexts) : String(d.below(1000)));
const anyBytes = (d, length) => Buffer.from(Array.from({ length }, () => d.pick([0, 0, 255, d.below(256)])));

const columnsFor = {
  integer: [
    t.int(),
    t.int(),
    t.bigint(),
    t.float(),
    t.string(),
    t.decimal(22, 2),
    t.timestamp({ unit: "s" }),
    t.json(),
  ],
  float: [t.float()],
  text: [t.string(), t.string(), t.string(), t.json()],
  boolean: [t.boolean()],
  time: [t.timestamp(), t.timestamp(), t.timestamp({ zone: "Asia/Tokyo" }), t.string()],
  decimal: [t.decimal(14, 2), t.decimal(30, 2), t.decimal(30, 4), t.string(), t.float()],
};
const anyColumn = [...Object.values(columnsFor).flat(), t.list(t.int()), t.timestamp({ format: "%d.%m.%Y" })];
const scalarColumn = (d, fitting) => d.pick(d.chance(0.02) ? anyColumn : fitting);
const orNull = (d, column, share) => (d.chance(share) ? column.nullable() : column);

/** A type is its `schema`, a way to `write` a value, and a `column` that reads it whole. A record also has `fields`. */
function structOf(d, fields) {
  const read = fields.filter(({ type }) => type.column && d.chance(0.8));
  const columns = read.map(({ name, type }) => [name, type.column]);
  return t.struct({ ...Object.fromEntries(columns), lacked: t.int().nullable() });
}

/** Columns for some of the fields, each whole or by paths into it, and now and then one for a field that isn't there. */
export function columnsOf(d, fields, path = []) {
  const columns = fields.flatMap(({ name, type }) => {
    if (type.fields && d.chance(0.6)) return Object.entries(columnsOf(d, type.fields, [...path, name]));
    if (!type.column || d.chance(0.25)) return [];
    const column = orNull(d, type.column, path.length > 0 ? 0.8 : 0).from(...path, name);
    return Array.from({ length: d.chance(0.01) ? 2 : 1 }, () => [d.name("c"), column]);
  });
  if (d.chance(0.3)) columns.push([d.name("c"), orNull(d, t.int(), 0.9).from(...path, "lacked")]);
  return Object.fromEntries(columns);
}

const sized = (bytes) => join(zigzag(bytes.length), bytes);
const decimal = { logicalType: "decimal", precision: 20, scale: 2 };

function avroScalar(d) {
  const time = (logicalType, usual) => [{ type: "long", logicalType }, "time", () => zigzag(integer(d, 64, usual))];
  const [schema, kind, write] = d.pick([
    ["int", "integer", () => zigzag(integer(d, 32))],
    ["long", "integer", () => zigzag(integer(d, 64))],
    ["float", "float", () => packed(Float32Array, double(d))],
    ["double", "float", () => packed(Float64Array, double(d))],
    ["boolean", "boolean", () => Buffer.of(d.below(2))],
    ["string", "text", () => sized(text(d))],
    ["string", "text", () => sized(text(d))],
    ["bytes", "text", () => sized(anyBytes(d, d.below(5)))],
    [{ type: "enum", name: d.name("E"), symbols: ["A", "B", "true"] }, "text", () => zigzag(d.below(3))],
    [{ type: "fixed", name: d.name("F"), size: 16, logicalType: "uuid" }, "text", () => anyBytes(d, 16)],
    [{ type: "fixed", name: d.name("F"), size: 5, ...decimal }, "decimal", () => anyBytes(d, 5)],
    [{ type: "bytes", ...decimal }, "decimal", () => sized(anyBytes(d, d.chance(0.2) ? d.below(9) : 2))],
    [{ type: "int", logicalType: "date" }, "time", () => zigzag(integer(d, 32))],
    time("timestamp-millis", 10n ** 12n),
    time("timestamp-micros", 10n ** 15n),
    time("timestamp-nanos", 10n ** 18n),
    time("local-timestamp-micros", 10n ** 15n),
  ]);
  return { schema, write, column: scalarColumn(d, columnsFor[kind]) };
}

function avroBlocks(d, writeItem) {
  const blocks = d.some(2, () => [writeItem(), ...d.some(1, writeItem)]);
  const head = (items) => (d.chance(0.3) ? [zigzag(-items.length), zigzag(join(items).length)] : zigzag(items.length));
  return join(
    blocks.map((items) => [head(items), items]),
    zigzag(0),
  );
}

function avroType(d, depth, isBranch = false) {
  const shape =
    depth > 2 ? "scalar" : d.pick(["record", "array", "map", "union", "union", "chain", ...Array(7).fill("scalar")]);
  if (shape === "record") return avroRecord(d, depth + 1);
  if (shape === "scalar" || (shape === "union" && isBranch)) return avroScalar(d);
  if (shape === "chain") {
    const name = d.name("Chain");
    const schema = { type: "record", name, fields: [{ name: "next", type: ["null", name] }] };
    return { schema, write: () => join(Buffer.alloc(d.chance(oddShare) ? d.below(300) : 1, 2), zigzag(0)) };
  }
  const inner = avroType(d, depth + 1, shape === "union");
  if (shape === "array") {
    const column = inner.column && t.list(inner.column);
    return { schema: { type: "array", items: inner.schema }, write: () => avroBlocks(d, inner.write), column };
  }
  if (shape === "map") {
    const write = () => avroBlocks(d, () => join(sized(text(d)), inner.write()));
    return { schema: { type: "map", values: inner.schema }, write, column: d.chance(0.05) ? t.json() : undefined };
  }
  const nullAt = d.below(2);
  return {
    schema: [inner.schema].toSpliced(nullAt, 0, "null"),
    write: () => (d.chance(0.3) ? zigzag(nullAt) : join(zigzag(1 - nullAt), inner.write())),
    column: inner.column && orNull(d, inner.column, 0.9),
    fields: inner.fields,
  };
}

export function avroRecord(d, depth = 0) {
  const count = depth === 0 ? 4 + d.below(8) : d.below(4);
  const fields = Array.from({ length: count }, () => ({ name: d.name("f"), type: avroType(d, depth) }));
  return {
    schema: {
      type: "record",
      name: d.name("R"),
      fields: fields.map(({ name, type }) => ({ name, type: type.schema })),
    },
    write: () => join(fields.map(({ type }) => type.write())),
    column: structOf(d, fields),
    fields,
  };
}

const delimited = (bytes) => join(varint(bytes.length), bytes);
const tagged = (id, wire, bytes) => join(varint(id * 8 + wire), bytes);

function protoScalar(d) {
  const [schema, kind, wire, write, usual] = d.pick([
    ["int32", "integer", 0, () => varint(integer(d, 32)), "-7"],
    ["uint32", "integer", 0, () => varint(BigInt.asUintN(32, integer(d, 32)))],
    ["sint32", "integer", 0, () => zigzag(integer(d, 32))],
    ["int64", "integer", 0, () => varint(integer(d, 64)), "9007199254740993"],
    ["uint64", "integer", 0, () => varint(integer(d, 64))],
    ["sint64", "integer", 0, () => zigzag(integer(d, 64))],
    ...["fixed32", "sfixed32"].map((name) => [name, "integer", 5, () => packed(Int32Array, Number(integer(d, 32)))]),
    ...["fixed64", "sfixed64"].map((name) => [name, "integer", 1, () => packed(BigInt64Array, integer(d, 64))]),
    ["float", "float", 5, () => packed(Float32Array, double(d)), "0.1"],
    ["double", "float", 1, () => packed(Float64Array, double(d))],
    ["bool", "boolean", 0, () => varint(d.pick([0, 1, 1, 2 ** 40])), "true"],
    ["string", "text", 2, () => delimited(text(d)), '"é"'],
    ["string", "text", 2, () => delimited(text(d))],
    ["bytes", "text", 2, () => delimited(anyBytes(d, d.below(5)))],
    ["Colour", d.pick(["text", "integer"]), 0, () => varint(d.below(5) - 1), "BLUE"],
  ]);
  return { schema, wire, write, usual, column: scalarColumn(d, columnsFor[kind]) };
}

function protoType(d, file, depth) {
  const shape = d.pick([depth > 1 ? "scalar" : "message", "time", "wrapper", "chain", ...Array(8).fill("scalar")]);
  const message = (schema, write, column) => ({ schema, wire: 2, write: () => delimited(write()), column });
  const part = (id, value) => (d.chance(0.2) ? [] : tagged(id, 0, varint(value)));
  if (shape === "scalar") return protoScalar(d);
  if (shape === "wrapper")
    return message("google.protobuf.Int64Value", () => join(part(1, integer(d, 64))), d.pick(columnsFor.integer));
  if (shape === "time") {
    const write = () =>
      join(part(1, integer(d, 64, 10n ** 9n)), part(2, d.chance(oddShare) ? d.pick([-1, 1e9]) : d.below(1e9)));
    return message("google.protobuf.Timestamp", write, scalarColumn(d, [t.timestamp()]));
  }
  if (shape === "chain") {
    const chain = (length) => (length === 0 ? join() : tagged(1, 2, delimited(chain(length - 1))));
    return message("Chain", () => chain(d.chance(oddShare) ? d.below(120) : 1));
  }
  const { schema, write, fields } = protoMessage(d, file, depth + 1);
  return { ...message(schema, write, structOf(d, fields)), fields };
}

function protoField(d, file, depth, id) {
  const type = protoType(d, file, depth);
  const name = d.name("f");
  const one = () => tagged(id, type.wire, type.write());
  const label = d.pick(["repeated", "map", "oneof", "optional", "plain", "plain", "plain"]);
  if (label === "map") {
    const entry = () =>
      tagged(id, 2, delimited(join(tagged(1, 2, delimited(text(d))), tagged(2, type.wire, type.write()))));
    return { name, type: {}, line: `map<string, ${type.schema}> ${name} = ${id};`, write: () => d.some(2, entry) };
  }
  if (label === "repeated") {
    const run = () =>
      type.wire !== 2 && d.chance(0.7) ? tagged(id, 2, delimited(join(type.write(), d.some(2, type.write)))) : one();
    const list = { column: type.column && t.list(type.column) };
    return { name, type: list, line: `repeated ${type.schema} ${name} = ${id};`, write: () => d.some(2, run) };
  }
  const isProto2 = file.syntax === "proto2";
  const plain = isProto2 ? d.pick(["optional", "required"]) : "";
  const keyword = label === "oneof" ? "" : label === "plain" ? plain : label;
  const options = isProto2 && type.usual && d.chance(0.5) ? ` [default = ${type.usual}]` : "";
  const absentShare = label === "oneof" ? 0.7 : keyword === "required" ? 0.02 : 0.2;
  return {
    name,
    type: { ...type, column: type.column && orNull(d, type.column, label === "plain" && type.wire !== 2 ? 0.6 : 0.95) },
    isInOneOf: label === "oneof",
    line: `${keyword} ${type.schema} ${name} = ${id}${options};`,
    write: () => (d.chance(absentShare) ? [] : d.chance(0.02) ? [one(), one()] : [one()]),
  };
}

function protoMessage(d, file, depth) {
  const count = depth === 0 ? 4 + d.below(8) : d.below(4);
  const fields = Array.from({ length: count }, (_, at) => protoField(d, file, depth, 1 + at * (at > 5 ? 300 : 1)));
  const lines = (isInOneOf) =>
    fields.flatMap((field) => (Boolean(field.isInOneOf) === isInOneOf ? field.line : [])).join("\n");
  const schema = d.name("M");
  // The outermost is made last, and a frame names the file's first.
  file.messages.unshift(`message ${schema} {\n${lines(false)}\n${lines(true) && `oneof choice { ${lines(true)} }`}\n}`);
  const unknown = () =>
    d.pick([tagged(99, 0, varint(-1)), tagged(99, 2, delimited(anyBytes(d, 3))), tagged(99, 5, anyBytes(d, 4))]);
  const write = () => {
    const parts = [...fields.flatMap((field) => field.write()), ...(d.chance(0.1) ? [unknown()] : [])];
    return join(d.chance(0.1) ? parts.reverse() : parts);
  };
  return { schema, write, fields };
}

/** Gives the text of a `.proto` file, and the name, fields and writer of its first message. */
export function protoFile(d) {
  const file = { syntax: d.pick(["proto2", "proto3", "proto3"]), messages: [] };
  const { schema: name, write, fields } = protoMessage(d, file, 0);
  const text = `syntax = "${file.syntax}";
    import "google/protobuf/timestamp.proto";
    import "google/protobuf/wrappers.proto";
    ${file.messages.join("\n")}
    message Chain { optional Chain next = 1; }
    enum Colour { RED = 0; GREEN = 1; BLUE = 2; }`;
  return { text, name, write, fields };
}
