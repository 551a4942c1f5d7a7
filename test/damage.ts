import fc from "fast-check";

/** Bytes that end a varint, prolong it, or make a length or a count very large or negative. */
const telling = [
  "00",
  "01",
  "02",
  "7f",
  "80",
  "ff",
  "8000",
  "7fffffff",
  "ffffffff",
  "feffffff0f",
  "ffffffffffffffffff01",
];

const edit = fc.record({
  place: fc.noBias(fc.nat()),
  cut: fc.constantFrom("same", "same", "same", 0, 1, 3, Infinity),
  put: fc.oneof(
    fc.constantFrom(...telling).map((hex) => Buffer.from(hex, "hex")),
    fc.noBias(fc.uint8Array({ minLength: 1, maxLength: 1 })),
    fc.uint8Array({ maxLength: 3 }),
  ),
});

/** A few bytes overwritten, added or removed, or the end cut off. */
export const edits = fc.array(edit, { minLength: 1, maxLength: 3 });

/** The first `kept` bytes are left as they are. */
export function damaged(bytes, changes, kept = 0) {
  return changes.reduce((now, { place, cut, put }) => {
    const at = kept + (place % (now.length - kept + 1));
    return Buffer.concat([now.subarray(0, at), put, now.subarray(at + (cut === "same" ? put.length : cut))]);
  }, bytes);
}
