import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeHeaders, encodeHeaders } from "../../../core/ports/headers.ts";
import { seeded } from "../../laws/seeds.ts";

test("headers are written as Kafka writes them", () => {
  const encoded = encodeHeaders([
    ["a", "b"],
    ["a", null],
  ]);
  expect([...encoded]).toEqual([4, 2, 97, 2, 98, 2, 97, 1]);
  expect(encodeHeaders([])).toHaveLength(0);
  expect(decodeHeaders(Uint8Array.of(0))).toEqual([]);
});

test("any list of headers comes back in order", () => {
  const value = fc.option(fc.uint8Array({ maxLength: 300, size: "max" }).map((bytes) => Buffer.from(bytes)));
  const lists = fc.array(fc.tuple(fc.string({ unit: "grapheme" }), value));
  fc.assert(
    fc.property(lists, (headers) => {
      expect(decodeHeaders(encodeHeaders(headers))).toEqual(headers);
    }),
    seeded(1, 100),
  );
});

test("headers that are cut short are damaged", () => {
  const whole = encodeHeaders([["name", "x".repeat(200)]]);
  for (let length = 1; length < whole.length; length++) {
    expect(() => decodeHeaders(whole.subarray(0, length))).toThrow(expect.objectContaining({ kind: "damaged" }));
  }
});
