/** A signed integer as Avro writes it: its sign in the lowest bit, and then seven bits to a byte. */
export function zigzagBytes(value: bigint): Buffer {
  const bytes: number[] = [];
  let zigzag = (value << 1n) ^ (value >> 63n);
  for (; zigzag >= 0x80n; zigzag >>= 7n) bytes.push(Number(zigzag & 0x7fn) | 0x80);
  return Buffer.of(...bytes, Number(zigzag));
}
