// Just enough of a Parquet writer for the spool. The numbered fields are those of the format's parquet.thrift.

export interface ParquetColumn {
  readonly name: string;
  readonly type: keyof typeof physicalTypes;
  readonly optional: boolean;
}

export interface ParquetRowGroup {
  readonly rows: number;
  /** In the order of the columns. `values` is PLAIN; an optional column has a presence bit for each row. */
  readonly chunks: readonly { readonly values: Uint8Array; readonly presence?: Uint8Array }[];
}

const physicalTypes = { INT32: 1, INT64: 2, BYTE_ARRAY: 6 } as const;
const encodings = { plain: 0, rle: 3 } as const;
const dataPage = 0;
const uncompressed = 0;
const magic = Buffer.from("PAR1");

/** An uncompressed Parquet file with one page for each chunk, as parts to write in order. No value is copied. */
export class ParquetParts {
  readonly #columns: readonly ParquetColumn[];
  readonly #groups: Thrift[] = [];
  #position = magic.length;
  #rows = 0;

  constructor(columns: readonly ParquetColumn[]) {
    this.#columns = columns;
  }

  group({ rows, chunks }: ParquetRowGroup): Uint8Array[] {
    const parts = this.#opening();
    const groupStart = this.#position;
    const described = this.#columns.map((column, index) => {
      const { values, presence } = chunks[index] ?? { values: new Uint8Array(0) };
      const page = [...(presence === undefined ? [] : definitionLevels(presence)), values];
      const header = pageHeader(rows, lengthOf(page));
      const start = this.#position;
      parts.push(header, ...page);
      this.#position += header.length + lengthOf(page);
      return columnChunk(column, rows, start, this.#position - start);
    });
    this.#groups.push(struct({ 1: list(described), 2: i64(this.#position - groupStart), 3: i64(rows) }));
    this.#rows += rows;
    return parts;
  }

  end(): Uint8Array[] {
    const schema = [
      struct({ 4: text("spool"), 5: i32(this.#columns.length) }),
      ...this.#columns.map(({ name, type, optional }) =>
        struct({ 1: i32(physicalTypes[type]), 3: i32(optional ? 1 : 0), 4: text(name) }),
      ),
    ];
    const footer = serialize(struct({ 1: i32(1), 2: list(schema), 3: i64(this.#rows), 4: list(this.#groups) }));
    return [...this.#opening(), footer, uint32(footer.length), magic];
  }

  #opening(): Uint8Array[] {
    return this.#groups.length === 0 ? [magic] : [];
  }
}

/** A single bit-packed run, after its length. */
function definitionLevels(presence: Uint8Array): Uint8Array[] {
  const run = Buffer.from(varint(presence.length * 2 + 1, []));
  return [uint32(run.length + presence.length), run, presence];
}

function pageHeader(rows: number, bytes: number): Uint8Array {
  const data = struct({ 1: i32(rows), 2: i32(encodings.plain), 3: i32(encodings.rle), 4: i32(encodings.rle) });
  return serialize(struct({ 1: i32(dataPage), 2: i32(bytes), 3: i32(bytes), 5: data }));
}

function columnChunk(column: ParquetColumn, rows: number, start: number, bytes: number): Thrift {
  const metadata = struct({
    1: i32(physicalTypes[column.type]),
    2: list([i32(encodings.plain), i32(encodings.rle)]),
    3: list([text(column.name)]),
    4: i32(uncompressed),
    5: i64(rows),
    6: i64(bytes),
    7: i64(bytes),
    9: i64(start),
  });
  return struct({ 2: i64(start), 3: metadata });
}

const lengthOf = (parts: readonly Uint8Array[]): number => parts.reduce((sum, part) => sum + part.length, 0);

function uint32(value: number): Uint8Array {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeUInt32LE(value);
  return bytes;
}

/** A value in Thrift's compact protocol. */
interface Thrift {
  readonly type: number;
  write(out: number[]): void;
}

const thriftTypes = { i32: 5, i64: 6, binary: 8, list: 9, struct: 12 } as const;

// No number here is negative, so its zigzag form is its double.
const i32 = (value: number): Thrift => ({ type: thriftTypes.i32, write: (out) => varint(value * 2, out) });
const i64 = (value: number): Thrift => ({ type: thriftTypes.i64, write: (out) => varint(value * 2, out) });

const text = (value: string): Thrift => ({
  type: thriftTypes.binary,
  write: (out) => varint(Buffer.byteLength(value), out).push(...Buffer.from(value)),
});

const list = (items: readonly Thrift[]): Thrift => ({
  type: thriftTypes.list,
  write(out) {
    out.push((Math.min(items.length, 15) << 4) | (items[0]?.type ?? thriftTypes.struct));
    if (items.length >= 15) varint(items.length, out);
    for (const item of items) item.write(out);
  },
});

/** Each field's number must be within 15 of the one before. */
const struct = (fields: Readonly<Record<number, Thrift>>): Thrift => ({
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

function varint(value: number, out: number[]): number[] {
  let rest = value;
  while (rest >= 128) {
    out.push((rest % 128) | 128);
    rest = Math.floor(rest / 128);
  }
  out.push(rest);
  return out;
}

function serialize(value: Thrift): Uint8Array {
  const out: number[] = [];
  value.write(out);
  return Buffer.from(out);
}
