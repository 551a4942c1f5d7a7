// Just enough of a Parquet writer for the spool and the changelog. The numbered fields are those of parquet.thrift.

import { uint32 } from "./plain-column.ts";
import { i32, i64, list, serialize, struct, type Thrift, text, yes } from "./thrift.ts";

export type ParquetColumn = ParquetLeaf | ParquetGroup;

interface Named {
  readonly name: string;
  readonly repetition: keyof typeof repetitions;
  readonly annotation?: keyof typeof annotations;
}

export interface ParquetLeaf extends Named {
  readonly type: keyof typeof physicalTypes;
}

interface ParquetGroup extends Named {
  readonly children: readonly ParquetColumn[];
}

export interface ParquetPage {
  /** How many values it has, where a null or an empty list counts as one. */
  readonly count: number;
  /** Its repetition levels, definition levels and values, divided in any way. */
  readonly parts: readonly Uint8Array[];
}

/** A row group's values of one leaf column. They are PLAIN, or else positions in the dictionary, which is PLAIN. */
export interface ParquetChunk {
  readonly dictionary?: ParquetPage;
  readonly pages: readonly ParquetPage[];
}

export interface ParquetRowGroup {
  readonly rows: number;
  /** One for each leaf column, depth first. */
  readonly chunks: readonly ParquetChunk[];
}

const physicalTypes = { BOOLEAN: 0, INT32: 1, INT64: 2, DOUBLE: 5, BYTE_ARRAY: 6 } as const;
const repetitions = { required: 0, optional: 1, repeated: 2 } as const;
/** The fields of a SchemaElement that say what its values mean: 6 is the converted type, and 10 the logical type. */
const annotations = {
  text: { 6: i32(0) },
  list: { 6: i32(3) },
  utcMilliseconds: { 6: i32(9), 10: struct({ 8: struct({ 1: yes, 2: struct({ 1: struct({}) }) }) }) },
} as const;
const encodings = { plain: 0, rle: 3, dictionary: 8 } as const;
const pageTypes = { data: 0, dictionary: 2 } as const;
const uncompressed = 0;
const magic = Buffer.from("PAR1");

interface PlacedLeaf {
  readonly type: ParquetLeaf["type"];
  readonly path: readonly string[];
}

/** An uncompressed Parquet file, as parts to write in order. No value is copied. */
export class ParquetParts {
  readonly #columns: readonly ParquetColumn[];
  readonly #leaves: readonly PlacedLeaf[];
  readonly #groups: Thrift[] = [];
  #position = magic.length;
  #rows = 0;

  constructor(columns: readonly ParquetColumn[]) {
    this.#columns = columns;
    this.#leaves = leavesOf(columns, []);
  }

  group({ rows, chunks }: ParquetRowGroup): Uint8Array[] {
    const parts = this.#opening();
    const start = this.#position;
    const described = this.#leaves.map((leaf, index) => this.#addChunk(parts, leaf, chunks[index] ?? { pages: [] }));
    this.#groups.push(struct({ 1: list(described), 2: i64(this.#position - start), 3: i64(rows) }));
    this.#rows += rows;
    return parts;
  }

  end(): Uint8Array[] {
    const root = struct({ 4: text("schema"), 5: i32(this.#columns.length) });
    const schema = [root, ...this.#columns.flatMap(schemaElements)];
    const footer = serialize(struct({ 1: i32(1), 2: list(schema), 3: i64(this.#rows), 4: list(this.#groups) }));
    return [...this.#opening(), footer, uint32(footer.length), magic];
  }

  #opening(): Uint8Array[] {
    return this.#groups.length === 0 ? [magic] : [];
  }

  /** Adds a chunk's pages to `parts`, and gives its description for the footer. */
  #addChunk(parts: Uint8Array[], leaf: PlacedLeaf, { dictionary, pages }: ParquetChunk): Thrift {
    const start = this.#position;
    if (dictionary) this.#addPage(parts, dictionaryPageHeader(dictionary), dictionary);
    const dataStart = this.#position;
    const encoding = dictionary ? encodings.dictionary : encodings.plain;
    for (const page of pages) this.#addPage(parts, dataPageHeader(page, encoding), page);
    const bytes = i64(this.#position - start);
    const metadata = struct({
      1: i32(physicalTypes[leaf.type]),
      2: list([...new Set([encodings.plain, encodings.rle, encoding])].map(i32)),
      3: list(leaf.path.map(text)),
      4: i32(uncompressed),
      5: i64(pages.reduce((sum, page) => sum + page.count, 0)),
      6: bytes,
      7: bytes,
      9: i64(dataStart),
      11: dictionary && i64(start),
    });
    return struct({ 2: i64(start), 3: metadata });
  }

  #addPage(parts: Uint8Array[], header: Uint8Array, page: ParquetPage): void {
    parts.push(header);
    for (const part of page.parts) parts.push(part);
    this.#position += header.length + lengthOf(page);
  }
}

function leavesOf(columns: readonly ParquetColumn[], parents: readonly string[]): PlacedLeaf[] {
  return columns.flatMap((column) => {
    const path = [...parents, column.name];
    return "children" in column ? leavesOf(column.children, path) : [{ type: column.type, path }];
  });
}

/** The footer lists the tree of columns depth first, with the number of each group's children. */
function schemaElements(column: ParquetColumn): Thrift[] {
  const { name, repetition, annotation } = column;
  const shared = { 3: i32(repetitions[repetition]), 4: text(name), ...(annotation && annotations[annotation]) };
  if ("type" in column) return [struct({ ...shared, 1: i32(physicalTypes[column.type]) })];
  return [struct({ ...shared, 5: i32(column.children.length) }), ...column.children.flatMap(schemaElements)];
}

function dataPageHeader(page: ParquetPage, encoding: number): Uint8Array {
  const bytes = i32(lengthOf(page));
  const data = struct({ 1: i32(page.count), 2: i32(encoding), 3: i32(encodings.rle), 4: i32(encodings.rle) });
  return serialize(struct({ 1: i32(pageTypes.data), 2: bytes, 3: bytes, 5: data }));
}

function dictionaryPageHeader(page: ParquetPage): Uint8Array {
  const bytes = i32(lengthOf(page));
  const dictionary = struct({ 1: i32(page.count), 2: i32(encodings.plain) });
  return serialize(struct({ 1: i32(pageTypes.dictionary), 2: bytes, 3: bytes, 7: dictionary }));
}

const lengthOf = ({ parts }: ParquetPage): number => parts.reduce((sum, part) => sum + part.length, 0);
