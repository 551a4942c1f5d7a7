import { gzipSync } from "node:zlib";
import { crc32c } from "@node-rs/crc32";
import fc from "fast-check";
import { compressFrameSync } from "lz4-napi";
import { compressSync } from "snappy";
import { beforeAll, expect, test } from "vitest";
import { Malformed } from "../../../connectors/kafka/records/batch-format.ts";
import { decompress, loadCodecs } from "../../../connectors/kafka/records/codecs.ts";
import { extentOf, walkBatches } from "../../../connectors/kafka/records/walk-batches.ts";
import { isKind } from "../../../core/base/errors.ts";
import { damaged, edits } from "../../damage.ts";
import { seeded } from "../../laws/seeds.ts";
import { type CollectedRecord, CollectedRecords } from "../collected-records.ts";

beforeAll(loadCodecs);
const runs = seeded(20130208, 1500);

// This encoder shares no code with the connector.
const integer = (bytes: number, value: number): Buffer =>
  Buffer.from(
    BigInt.asUintN(8 * bytes, BigInt(value))
      .toString(16)
      .padStart(2 * bytes, "0"),
    "hex",
  );

function varint(value: number): Buffer {
  const bytes: number[] = [];
  let rest = (BigInt(value) << 1n) ^ (BigInt(value) >> 63n);
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return Buffer.from([...bytes, Number(rest)]);
}

const sized = (bytes: Uint8Array | null): Buffer => (bytes ? Buffer.concat([varint(bytes.length), bytes]) : varint(-1));

function xerial(bytes: Buffer): Buffer {
  const blocks = [bytes.subarray(0, 9), bytes.subarray(9)].map((part) => compressSync(part));
  const header = Buffer.from("82534e41505059000000000100000001", "hex");
  return Buffer.concat([header, ...blocks.flatMap((block) => [integer(4, block.length), block])]);
}

/** A zstd frame of one stored block, with no declared size. */
const zstd = (bytes: Buffer): Buffer =>
  Buffer.concat([Buffer.from("28b52ffd0058", "hex"), integer(3, (bytes.length << 3) | 1).reverse(), bytes]);

const codecs: [number, (bytes: Buffer) => Buffer][] = [
  [0, (bytes) => bytes],
  [1, gzipSync],
  [2, compressSync],
  [2, xerial],
  [3, compressFrameSync],
  [4, zstd],
];

function sealed(baseOffset: number, body: Buffer): Buffer {
  return Buffer.concat([
    integer(8, baseOffset),
    integer(4, body.length + 9),
    integer(4, 0),
    integer(1, 2),
    integer(4, crc32c(body)),
    body,
  ]);
}

const bytes = fc
  .oneof(fc.uint8Array(), fc.uint8Array({ minLength: 60, maxLength: 140 }))
  .map((array) => Buffer.from(array));
const time = fc.oneof(fc.integer({ min: -1, max: 20_000 }), fc.integer({ min: 0, max: 2 ** 45 }));
const record = fc.record({
  gap: fc.nat(2),
  loggedAt: time,
  key: fc.option(bytes),
  value: fc.option(bytes),
  headers: fc.array(fc.tuple(fc.string(), fc.option(bytes)), { maxLength: 2 }),
});
const batch = fc.record({
  records: fc.array(record, { maxLength: 4 }),
  codec: fc.constantFrom(...codecs),
  baseTime: time,
  appendTime: fc.option(time, { freq: 2 }),
  gap: fc.nat(2),
  tail: fc.nat(2),
});

const logs = fc
  .tuple(fc.constantFrom(0, 2 ** 32 - 3, 2 ** 50), fc.array(batch, { minLength: 1, maxLength: 4 }))
  .map(([first, batches]) => {
    const expected: CollectedRecord[] = [];
    let next: number = first;
    const encoded = batches.map(({ records, codec: [codec, compress], baseTime, appendTime, gap, tail }) => {
      const base = next + gap;
      let delta = -1;
      const payload = records.map(({ gap, loggedAt, key, value, headers }) => {
        delta += gap + 1;
        expected.push({ offset: base + delta, loggedAt: appendTime ?? loggedAt, key, value, headers });
        const pairs = headers.flatMap(([name, value]) => [sized(Buffer.from(name)), sized(value)]);
        return sized(
          Buffer.concat([
            integer(1, 0),
            varint(loggedAt - baseTime),
            varint(delta),
            sized(key),
            sized(value),
            varint(headers.length),
            ...pairs,
          ]),
        );
      });
      const lastDelta = Math.max(0, delta) + tail;
      next = base + lastDelta + 1;
      const attributes = codec | (appendTime === null ? 0 : 8);
      const header = [
        integer(2, attributes),
        integer(4, lastDelta),
        integer(8, baseTime),
        integer(8, appendTime ?? 0),
        integer(14, -1),
        integer(4, records.length),
      ];
      const parts = { header: Buffer.concat(header), plain: Buffer.concat(payload), compress };
      return { bytes: sealed(base, Buffer.concat([parts.header, compress(parts.plain)])), base, next, ...parts };
    });
    return { first, end: next, expected, encoded, whole: Buffer.concat(encoded.map(({ bytes }) => bytes)) };
  });

/** Gives undefined if the bytes were found damaged. Any other error fails the test. */
function walk(batches: Buffer, from: number, to: number): { next: number; records: CollectedRecord[] } | undefined {
  const into = new CollectedRecords();
  try {
    extentOf(batches);
    return {
      next: walkBatches({ batches, aborted: [] }, { topic: "t", partition: 0, from, to }, into),
      records: into.records,
    };
  } catch (error) {
    if (!isKind(error, "damaged")) throw error;
    return undefined;
  }
}

const within = (records: CollectedRecord[], from: number, to: number) =>
  records.filter(({ offset }) => offset >= from && offset < to);

test("any range of sound batches gives exactly its records", () => {
  fc.assert(
    fc.property(logs, fc.nat(), fc.nat(), ({ first, end, expected, whole }, a, b) => {
      const from = first + (a % (end - first));
      const to = from + 1 + (b % (end - from));
      expect(walk(whole, from, to)).toEqual({ next: to, records: within(expected, from, to) });
    }),
    runs,
  );
});

test("a reply cut anywhere gives its whole batches, and claims no more", () => {
  fc.assert(
    fc.property(logs, fc.nat(), ({ first, end, expected, encoded, whole }, at) => {
      const cut = at % whole.length;
      let size = 0;
      const next = encoded
        .filter(({ bytes }) => {
          size += bytes.length;
          return size <= cut;
        })
        .at(-1)?.next;
      expect(walk(whole.subarray(0, cut), first, end)).toEqual({
        next: next ?? first,
        records: within(expected, first, next ?? first),
      });
      expect(extentOf(whole.subarray(0, cut))?.next).toBe(next);
    }),
    runs,
  );
});

test("a flipped bit never changes a record", () => {
  fc.assert(
    fc.property(logs, fc.nat(), fc.nat(), fc.nat(7), ({ first, end, expected, encoded }, which, at, bit) => {
      const copies = encoded.map(({ bytes }) => Buffer.from(bytes));
      const victim = copies[which % copies.length] as Buffer;
      // The format leaves a batch's first eight bytes, its offset, outside the checksum.
      const index = 8 + (at % (victim.length - 8));
      victim.writeUInt8(victim.readUInt8(index) ^ (1 << bit), index);
      const result = walk(Buffer.concat(copies), first, end);
      if (index >= 16) expect(result).toBeUndefined();
      else if (result) expect(result.records).toEqual(within(expected, first, result.next));
    }),
    runs,
  );
});

test("nonsense under a correct checksum gives damage, or records in order and in bounds", () => {
  const layers = fc.constantFrom("header", "plain", "plain", "compressed");
  // The bits that make a batch part of a transaction, and its marker.
  const marks = fc.constantFrom(0, 0, 0x10, 0x30);
  fc.assert(
    fc.property(logs, edits, layers, marks, ({ encoded: [one] }, changes, layer, mark) => {
      const { header, plain, compress, base } = one as NonNullable<typeof one>;
      const spoilt = (name: string, part: Buffer): Buffer => (name === layer ? damaged(part, changes) : part);
      const body = Buffer.concat([spoilt("header", header), spoilt("compressed", compress(spoilt("plain", plain)))]);
      body[1] |= mark;
      const aborted = mark === 0x30 ? [{ producer: -1n, firstOffset: base }] : [];
      const offsets: number[] = [];
      const add: CollectedRecords["add"] = (
        offset,
        _time,
        source,
        keyStart,
        keyLength,
        valueStart,
        valueLength,
        start,
        length,
      ) => {
        expect(Math.min(keyLength, valueLength, length - 1)).toBeGreaterThanOrEqual(-1);
        expect(Math.max(keyStart + keyLength, valueStart + valueLength, start + length)).toBeLessThanOrEqual(
          source.length,
        );
        expect(offset).toBeGreaterThan(offsets.at(-1) ?? base - 1);
        offsets.push(offset);
      };
      try {
        const range = { topic: "t", partition: 0, from: base, to: Number.MAX_SAFE_INTEGER };
        expect(walkBatches({ batches: sealed(base, body), aborted }, range, { full: false, add })).toBeGreaterThan(
          offsets.at(-1) ?? base,
        );
      } catch (error) {
        if (!isKind(error, "damaged")) throw error;
      }
    }),
    seeded(20130208, 6000),
  );
});

test("damage to repetitive compressed bytes gives bytes or a named fault, and spoils no later batch", () => {
  // Made by `zstd -19 --no-check`, so that it has Huffman and FSE tables, and no checksum to catch the damage first.
  const frame = Buffer.from(
    "KLUv/QBoHQUAcgcWEaBvRcq2FqaqI4F1IpWtGlU8ICs3/+lP/yNCvvQp6r0cldyP8WTczVGtTqP//uBN+nQqf5R6E4obT6df9dvK3KO+sqICchRhiGepjCIsMeWrIgwSlmhQ4DGoIXzy2f8MUCeJjgERIAQJQihK/Mn5osC7n8EpPIdVMu3oLExQmUhpcINLM6rqYmY2WH6wL43+ztUtMlO6a564MWi9Y0BXAQ==",
    "base64",
  );
  const plain = decompress(4, frame);
  expect(plain.length).toBe(887);
  const samples = [...codecs.map(([codec, compress]) => [codec, compress(plain)]), [4, frame], [4, frame]];
  fc.assert(
    fc.property(fc.constantFrom(...samples), edits, ([codec, sound], changes) => {
      try {
        expect(Buffer.isBuffer(decompress(codec, damaged(sound, changes)))).toBe(true);
      } catch (error) {
        if (!(error instanceof Malformed)) throw error;
      }
      expect(decompress(codec, sound).equals(plain)).toBe(true);
    }),
    runs,
  );
});

test("random bytes give no records", () => {
  fc.assert(
    fc.property(fc.integer({ min: -2, max: 120 }), fc.uint8Array({ maxLength: 200, size: "max" }), (length, rest) => {
      const result = walk(Buffer.concat([integer(8, 0), integer(4, length), rest]), 0, 100);
      expect(result ?? { next: 0, records: [] }).toEqual({ next: 0, records: [] });
    }),
    runs,
  );
});
