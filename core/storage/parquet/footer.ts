// The numbered fields are those of parquet.thrift.

import { encodings, type PlacedChunk, type Statistics } from "./chunks.ts";
import { uint32 } from "./plain-column.ts";
import { binary, i32, i64, list, serialize, struct, type Thrift, text, yes } from "./thrift.ts";

export type ParquetColumn = ParquetLeaf | ParquetGroup;

interface Named {
  readonly name: string;
  readonly repetition: keyof typeof repetitions;
  readonly annotation?: keyof typeof annotations;
}

export interface ParquetLeaf extends Named {
  readonly type: keyof typeof physicalTypes;
  readonly decimal?: { readonly precision: number; readonly scale: number };
}

interface ParquetGroup extends Named {
  readonly children: readonly ParquetColumn[];
}

export interface PlacedGroup {
  readonly rows: number;
  /** One for each leaf column, depth first. */
  readonly chunks: readonly PlacedChunk[];
}

const physicalTypes = { BOOLEAN: 0, INT32: 1, INT64: 2, DOUBLE: 5, BYTE_ARRAY: 6, FIXED_LEN_BYTE_ARRAY: 7 } as const;
const repetitions = { required: 0, optional: 1, repeated: 2 } as const;
/** The fields of a SchemaElement that say what its values mean: 6 is the converted type, and 10 the logical type. */
const annotations = {
  text: { 6: i32(0) },
  json: { 6: i32(19), 10: struct({ 12: struct({}) }) },
  utcMicroseconds: { 6: i32(10), 10: struct({ 8: struct({ 1: yes, 2: struct({ 2: struct({}) }) }) }) },
  list: { 6: i32(3) },
  utcMilliseconds: { 6: i32(9), 10: struct({ 8: struct({ 1: yes, 2: struct({ 1: struct({}) }) }) }) },
} as const;
const codecs = { uncompressed: 0, snappy: 1 } as const;

/** The only values of a fixed length are the widest decimals. */
export const fixedBytes = 16;

/** A Parquet file begins and ends with this. */
export const magic = Buffer.from("PAR1");

interface NamedLeaf {
  readonly type: ParquetLeaf["type"];
  readonly path: readonly string[];
}

/** All that follows a file's last chunk. */
export function footerOf(
  columns: readonly ParquetColumn[],
  groups: readonly PlacedGroup[],
  metadata: Readonly<Record<string, string>> = {},
): Uint8Array[] {
  const leaves = leavesOf(columns, []);
  const root = struct({ 4: text("schema"), 5: i32(columns.length) });
  const pairs = Object.entries(metadata).map(([key, value]) => struct({ 1: text(key), 2: text(value) }));
  const footer = serialize(
    struct({
      1: i32(1),
      2: list([root, ...columns.flatMap(schemaElements)]),
      3: i64(groups.reduce((sum, { rows }) => sum + rows, 0)),
      4: list(groups.map((group) => describeGroup(leaves, group))),
      5: pairs.length > 0 ? list(pairs) : undefined,
      // This says that each column's bounds are in its type's usual order.
      7: list(leaves.map(() => struct({ 1: struct({}) }))),
    }),
  );
  return [footer, uint32(footer.length), magic];
}

function describeGroup(leaves: readonly NamedLeaf[], { rows, chunks }: PlacedGroup): Thrift {
  return struct({
    1: list(chunks.map((chunk, index) => describeChunk(leaves[index] as NamedLeaf, chunk))),
    2: i64(chunks.reduce((sum, chunk) => sum + chunk.uncompressedBytes, 0)),
    3: i64(rows),
  });
}

function describeChunk(leaf: NamedLeaf, chunk: PlacedChunk): Thrift {
  const hasDictionary = chunk.dictionaryBytes > 0;
  const metadata = struct({
    1: i32(physicalTypes[leaf.type]),
    2: list([...new Set([encodings.plain, encodings.rle, chunk.encoding])].map(i32)),
    3: list(leaf.path.map(text)),
    4: i32(chunk.isCompressed ? codecs.snappy : codecs.uncompressed),
    5: i64(chunk.values),
    6: i64(chunk.uncompressedBytes),
    7: i64(chunk.bytes),
    9: i64(chunk.start + chunk.dictionaryBytes),
    11: hasDictionary ? i64(chunk.start) : undefined,
    12: chunk.statistics && describeStatistics(chunk.statistics),
  });
  return struct({ 2: i64(chunk.start), 3: metadata });
}

function describeStatistics({ nulls, bounds }: Statistics): Thrift {
  const exactBounds = bounds && { 5: binary(bounds.greatest), 6: binary(bounds.least), 7: yes, 8: yes };
  return struct({ 3: i64(nulls), ...exactBounds });
}

function leavesOf(columns: readonly ParquetColumn[], parents: readonly string[]): NamedLeaf[] {
  return columns.flatMap((column) => {
    const path = [...parents, column.name];
    return "children" in column ? leavesOf(column.children, path) : [{ type: column.type, path }];
  });
}

/** The footer lists the tree of columns depth first, with the number of each group's children. */
function schemaElements(column: ParquetColumn): Thrift[] {
  const { name, repetition, annotation } = column;
  const shared = { 3: i32(repetitions[repetition]), 4: text(name), ...(annotation && annotations[annotation]) };
  if ("type" in column) return [struct({ ...shared, ...leafFields(column) })];
  return [struct({ ...shared, 5: i32(column.children.length) }), ...column.children.flatMap(schemaElements)];
}

function leafFields({ type, decimal }: ParquetLeaf): Record<number, Thrift | undefined> {
  const fields = { 1: i32(physicalTypes[type]), ...(type === "FIXED_LEN_BYTE_ARRAY" && { 2: i32(fixedBytes) }) };
  if (!decimal) return fields;
  const [scale, precision] = [i32(decimal.scale), i32(decimal.precision)];
  return { ...fields, 6: i32(5), 7: scale, 8: precision, 10: struct({ 5: struct({ 1: scale, 2: precision }) }) };
}
