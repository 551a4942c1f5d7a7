import { mkdtempSync, readFileSync, rmSync, statSync, WriteStream, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { crc32, deflateRawSync } from "node:zlib";
import fc from "fast-check";
import { compressSync } from "snappy";
import { afterAll, expect, test, vi } from "vitest";
import { protoReader } from "../../../connectors/protobuf/proto-reader.ts";
import { parseProto } from "../../../connectors/protobuf/proto-schema.ts";
import { avroToJsonLines } from "../../../connectors/schema-registry/avro-container.ts";
import { parseAvroTypes } from "../../../connectors/schema-registry/avro-parser.ts";
import { avroReader } from "../../../connectors/schema-registry/avro-reader.ts";
import { inNoVersions } from "../../../connectors/schema-registry/message-schema.ts";
import { Unreadable } from "../../../connectors/schema-registry/unreadable.ts";
import { everything } from "../../../connectors/schema-registry/wanted.ts";
import { isKind } from "../../../core/base/errors.ts";
import { avroRecord, dice, protoFile, varint, zigzag } from "../../core/storage/decode/random-schemas.ts";
import { record } from "../../core/storage/decode/registry.ts";
import { damaged, edits } from "../../damage.ts";
import { seeded } from "../../laws/seeds.ts";

const seeds = fc.noBias(fc.noShrink(fc.nat()));
const messagesPerSchema = 100;

/** Each damaged message must give JSON or a reason, and some of them each. */
function checkReader(seed, schemas, readerAndWriter) {
  const outcomes = new Set();
  const law = fc.property(seeds, (caseSeed) => {
    const { read, write } = readerAndWriter(dice(caseSeed));
    for (const changes of fc.sample(edits, { seed: caseSeed, numRuns: messagesPerSchema })) {
      try {
        JSON.parse(read(damaged(write(), changes)));
        outcomes.add("JSON");
      } catch (error) {
        if (!(error instanceof Unreadable)) throw error;
        outcomes.add("reason");
      }
    }
  });
  fc.assert(law, seeded(seed, schemas));
  expect(outcomes.size).toBe(2);
}

function protobufReader(text) {
  const { root, messages } = parseProto({ name: "a.proto", text }, () => undefined);
  return { root, read: protoReader(messages[0], everything, inNoVersions) };
}

test("damaged Avro of any schema gives JSON or a reason", () => {
  checkReader(1, 20, (d) => {
    const { schema, write } = avroRecord(d);
    const types = parseAvroTypes([JSON.stringify(schema)]);
    return { read: avroReader(types, types.root, everything, inNoVersions), write };
  });
});

test("damaged Protobuf of any schema gives JSON or a reason", () => {
  checkReader(2, 15, (d) => {
    const { text, write } = protoFile(d);
    return { read: protobufReader(text).read, write };
  });
});

const field = (id, ...parts) => {
  const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([varint(id * 8 + 2), varint(bytes.length), bytes]);
};
const wellKnown = ["any", "struct", "duration", "timestamp", "field_mask", "wrappers"];
const holder = `syntax = "proto3"; ${wellKnown.map((name) => `import "google/protobuf/${name}.proto";`).join("")}
  import "confluent/type/decimal.proto";
  message Holder { google.protobuf.Any any = 1; Holder left = 2; Holder right = 3; confluent.type.Decimal amount = 4; }`;

test("an Any with nonsense for any well-known type gives JSON or a reason", () => {
  const { read } = protobufReader(holder);
  const google = [
    "Any",
    "Struct",
    "Value",
    "ListValue",
    "Duration",
    "Timestamp",
    "FieldMask",
    "BytesValue",
    "NullValue",
  ];
  const names = [
    ...google.map((name) => `google.protobuf.${name}`),
    "confluent.type.Decimal",
    "Holder",
    "Holder.any",
    "__proto__",
    "",
  ];
  checkReader(3, 10, (d) => {
    const scalar = () =>
      Buffer.concat([varint(8 * (1 + d.below(4))), varint(d.pick([0, 1, -1, 300, 2 ** 31, 2 ** 62]))]);
    const fields = (depth) =>
      d.some(2, () => (depth > 3 || d.chance(0.4) ? scalar() : field(1 + d.below(6), ...fields(depth + 1))));
    return { read, write: () => field(1, field(1, `x/${d.pick(names)}`), field(2, ...fields(0))) };
  });
});

test("a decimal in an Any is read as its fields", () => {
  const any = field(1, field(1, "x/confluent.type.Decimal"), field(2, field(1, [15]), [3 * 8, 1]));
  expect(JSON.parse(protobufReader(holder).read(any))).toEqual({
    any: { "@type": "x/confluent.type.Decimal", value: "Dw==", precision: 0, scale: 1 },
  });
});

test("the unknown types that Any messages name are not remembered", () => {
  const { root, read } = protobufReader(holder);
  const remembered = () => Object.keys(root._lookupCache).length;
  const before = remembered();
  for (let at = 0; at < 100; at++) expect(read(field(1, field(1, `x/Unknown${at}`)))).toContain(`Unknown${at}`);
  expect(remembered()).toBe(before);
});

test("a Protobuf message that grows through nesting alone, with no list, stops at the limit", () => {
  const tiny = field(4, field(1, [1]), varint(3 * 8), varint(16_000));
  const tree = (depth) =>
    depth === 0 ? tiny : ((half) => Buffer.concat([field(2, half), field(3, half)]))(tree(depth - 1));
  expect(() => protobufReader(holder).read(tree(16))).toThrow(/grows past/);
});

const folder = mkdtempSync(join(tmpdir(), "avro-"));
afterAll(() => rmSync(folder, { recursive: true }));
const [source, target] = [join(folder, "a.avro"), join(folder, "a.jsonl")];
const sized = (bytes) => Buffer.concat([zigzag(Buffer.byteLength(bytes)), Buffer.from(bytes)]);
const sync = Buffer.alloc(16, 7);

const codecs = {
  null: (bytes) => bytes,
  deflate: deflateRawSync,
  snappy: (bytes) => Buffer.concat([compressSync(bytes), Buffer.from(Uint32Array.of(crc32(bytes)).buffer).reverse()]),
  // A frame of one stored block.
  zstandard: (bytes) =>
    Buffer.concat([
      Buffer.from("28b52ffd0058", "hex"),
      Buffer.from(Uint32Array.of(bytes.length * 8 + 1).buffer, 0, 3),
      bytes,
    ]),
};

function container(schemaText, codec, count, block) {
  const properties = ["avro.schema", schemaText, "avro.codec", codec].map(sized);
  const header = [Buffer.from("Obj\x01"), zigzag(2), ...properties, zigzag(0), sync];
  return Buffer.concat([...header, zigzag(count), sized(block), sync]);
}

function convert(file) {
  writeFileSync(source, file);
  return avroToJsonLines(source, target);
}

const linesWritten = () =>
  readFileSync(target, "utf8")
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

test("an Avro file with damage at any layer gives lines of JSON, or is refused with a remedy", async () => {
  const outcomes = new Set();
  const layers = fc.constantFrom("records", "block", "schema", "file");
  const law = fc.asyncProperty(
    seeds,
    fc.constantFrom(...Object.keys(codecs)),
    layers,
    edits,
    async (seed, codec, layer, changes) => {
      const { schema, write } = avroRecord(dice(seed));
      const spoilt = (name, bytes) => (name === layer ? damaged(bytes, changes) : bytes);
      const block = spoilt("block", codecs[codec](spoilt("records", Buffer.concat([write(), write()]))));
      try {
        await convert(
          spoilt("file", container(spoilt("schema", Buffer.from(JSON.stringify(schema))), codec, 2, block)),
        );
        outcomes.add(typeof linesWritten());
      } catch (error) {
        if (!isKind(error, "invalid") || /out of range|is not a function|Cannot read|call stack/.test(error.message))
          throw error;
        outcomes.add("refused");
      }
    },
  );
  await fc.assert(law, seeded(4, 150));
  expect(outcomes.size).toBe(2);
});

test("values that take no bytes cost a file no time, however many it claims", async () => {
  const nulls = record({ items: { type: "array", items: "null" } });
  const claims = Buffer.concat([...Array(10_000).fill(zigzag(16_000_000)), zigzag(0), zigzag(0)]);
  await convert(container(JSON.stringify(nulls), "null", 2, claims));
  expect(linesWritten()).toEqual([expect.stringContaining("grows past"), { items: [] }]);

  let doubling = record({}, "R0");
  for (let level = 1; level < 60; level++) doubling = record({ a: doubling, b: `R${level - 1}` }, `R${level}`);
  await convert(container(JSON.stringify(record({ n: "int", doubling })), "null", 1, zigzag(1)));
  expect(linesWritten()).toEqual([expect.stringContaining("grows past")]);
});

test("a record that nests without end has its file refused, with that reason", async () => {
  const endless = container(JSON.stringify(record({ next: ["null", "Event"] })), "null", 1, Buffer.alloc(100_000, 2));
  await expect(convert(endless)).rejects.toThrow(/damaged: a record nests too deeply/);
});

test("a block of Snappy that claims gigabytes is refused before any room is made for it", async () => {
  const block = Buffer.concat([varint(2 ** 32 - 1), Buffer.alloc(8)]);
  await expect(convert(container('"int"', "snappy", 1, block))).rejects.toThrow(/damaged: it is larger than \d+ bytes/);
});

test("a block's JSON is written as it is made, and never held whole", async () => {
  const name = "n".repeat(16_000);
  const write = vi.spyOn(WriteStream.prototype, "write");
  await convert(container(JSON.stringify(record({ [name]: "int" })), "null", 500, Buffer.alloc(500)));
  const longest = Math.max(...write.mock.calls.map(([text]) => text.length));
  write.mockRestore();
  expect(statSync(target).size).toBe(500 * `{"${name}":0}\n`.length);
  expect(longest).toBeLessThan(2 ** 21);
});
