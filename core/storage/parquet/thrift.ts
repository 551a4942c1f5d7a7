/** A value in Thrift's compact protocol. */
export interface Thrift {
  readonly type: number;
  write(out: number[]): void;
}

const thriftTypes = { true: 1, i32: 5, i64: 6, binary: 8, list: 9, struct: 12 } as const;

/** A field's header holds its truth, so nothing follows it. */
export const yes: Thrift = { type: thriftTypes.true, write: () => {} };

// No number here is negative, so its zigzag form is its double.
export const i32 = (value: number): Thrift => ({ type: thriftTypes.i32, write: (out) => varint(value * 2, out) });
export const i64 = (value: number): Thrift => ({ type: thriftTypes.i64, write: (out) => varint(value * 2, out) });

export const binary = (value: Uint8Array): Thrift => ({
  type: thriftTypes.binary,
  write(out) {
    varint(value.length, out);
    for (const byte of value) out.push(byte);
  },
});

export const text = (value: string): Thrift => binary(Buffer.from(value));

export const list = (items: readonly Thrift[]): Thrift => ({
  type: thriftTypes.list,
  write(out) {
    out.push((Math.min(items.length, 15) << 4) | (items[0]?.type ?? thriftTypes.struct));
    if (items.length >= 15) varint(items.length, out);
    for (const item of items) item.write(out);
  },
});

/** Fields are numbered up to 15, and one that is undefined is left out. */
export const struct = (fields: Readonly<Record<number, Thrift | undefined>>): Thrift => ({
  type: thriftTypes.struct,
  write(out) {
    let previous = 0;
    for (let id = 1; id <= 15; id++) {
      const field = fields[id];
      if (field === undefined) continue;
      out.push(((id - previous) << 4) | field.type);
      field.write(out);
      previous = id;
    }
    out.push(0);
  },
});

/** Adds a number seven bits at a time, lowest first. */
export function varint(value: number, out: number[]): number[] {
  let rest = value;
  while (rest >= 128) {
    out.push((rest % 128) | 128);
    rest = Math.floor(rest / 128);
  }
  out.push(rest);
  return out;
}

export function serialize(value: Thrift): Uint8Array {
  const out: number[] = [];
  value.write(out);
  return Buffer.from(out);
}
