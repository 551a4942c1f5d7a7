import type { DuckDBDataChunk } from "@duckdb/node-api";
import duckdb from "@duckdb/node-bindings";
import * as arrow from "apache-arrow";
import {
  Bool,
  type Data,
  Field,
  Float64,
  Int64,
  makeData,
  RecordBatch,
  Schema,
  Struct,
  Utf8,
  util,
} from "apache-arrow";
import { arrowType, arrowVector } from "../../base/schema/arrow.ts";
import { type DataType, isScalar } from "../../base/schema/data-type.ts";
import { valueReader } from "../../base/schema/values.ts";
import { ident, sqlType } from "../../sql/text.ts";
import { checkInts, type Evaluated } from "./evaluated.ts";
import { scalarTextSql } from "./text-sql.ts";

// DuckDB's client for Node.js has no Arrow output. But its vectors have Arrow's layout for numbers and for nulls, so
// their bytes are copied as they are.

/** In a vector of text, each entry is a 4-byte length, and then up to 12 bytes, or else 4 bytes and a pointer. */
const textEntry = { bytes: 16, inlineAt: 4, inlineMax: 12, pointerAt: 8 };
const numberBytes = 8;

/** The rows as Arrow's record batches, each read when it is asked for. With no rows, one empty batch has the schema. */
export async function* arrowBatches(evaluated: Evaluated): AsyncIterable<RecordBatch> {
  const { task, table } = evaluated;
  await checkInts(evaluated);
  const columns = Object.entries(evaluated.columns);
  const schema = new Schema(columns.map(([name, type]) => new Field(name, arrowType(arrow, type), true)));
  const batchOf = (length: number, children: Data[]): RecordBatch =>
    new RecordBatch(schema, makeData({ type: new Struct(schema.fields), length, children }));
  if (table.rows === 0)
    yield batchOf(
      0,
      columns.map(([, type]) => dataOfValues([], type)),
    );
  const selected = columns.map(([name, type]) => asArrowSql(ident(name), type));
  for await (const chunk of task.sql.chunks(table, selected))
    yield batchOf(
      chunk.rowCount,
      columns.map(([name, type], at) => columnData(chunk, at, name, type)),
    );
}

/** The cast makes sure of the layout that is read below. */
function asArrowSql(value: string, type: DataType): string {
  if (type.kind === "timestamp") return `epoch_us(${value}) // 1000`;
  return type.kind === "decimal" ? scalarTextSql(value, type) : `${value}::${sqlType(type)}`;
}

function columnData(chunk: DuckDBDataChunk, at: number, name: string, type: DataType): Data {
  if (!isScalar(type)) return dataOfValues(chunk.getColumnValues(at).map(valueReader(type, name)), type);
  const length = chunk.rowCount;
  const vector = duckdb.data_chunk_get_vector(chunk.chunk, at);
  // The copies outlive the chunk. With no nulls, DuckDB may have no bitmap.
  const validity: Uint8Array | null = duckdb.vector_get_validity(vector, Math.ceil(length / 64) * 8);
  const nulls = validity ? { nullBitmap: new Uint8Array(validity), nullCount: -1 } : { nullCount: 0 };
  const bytes = (each: number): Uint8Array => new Uint8Array(duckdb.vector_get_data(vector, length * each));
  if (type.kind === "string" || type.kind === "decimal")
    return makeData({ type: new Utf8(), length, ...nulls, ...packedTexts(bytes(textEntry.bytes), length, validity) });
  if (type.kind === "boolean") return makeData({ type: new Bool(), length, ...nulls, data: util.packBools(bytes(1)) });
  const { buffer } = bytes(numberBytes);
  if (type.kind === "float") return makeData({ type: new Float64(), length, ...nulls, data: new Float64Array(buffer) });
  const integers = makeData({ type: new Int64(), length, ...nulls, data: new BigInt64Array(buffer) });
  // A timestamp is such an integer too.
  return integers.clone(arrowType(arrow, type));
}

function dataOfValues(values: readonly unknown[], type: DataType): Data {
  const [data] = arrowVector(arrow, values, type).data;
  return data ?? makeData({ type: arrowType(arrow, type), length: 0 });
}

/** Arrow has a column's texts end to end, where DuckDB has each by itself. They are moved as bytes, and never decoded. */
function packedTexts(
  entries: Uint8Array,
  length: number,
  validity: Uint8Array | null,
): { valueOffsets: Int32Array; data: Uint8Array } {
  const view = new DataView(entries.buffer);
  // The entry of a null may hold anything.
  const sizeOf = (row: number): number =>
    validity && !util.getBool(null, row, validity[row >> 3] ?? 0, row % 8)
      ? 0
      : view.getUint32(row * textEntry.bytes, true);
  const valueOffsets = new Int32Array(length + 1);
  let total = 0;
  for (let row = 0; row < length; row++) {
    total += sizeOf(row);
    valueOffsets[row + 1] = total;
  }
  const data = new Uint8Array(total);
  for (let row = 0; row < length; row++) {
    const size = sizeOf(row);
    const from = row * textEntry.bytes;
    const to = valueOffsets[row] ?? 0;
    if (size > textEntry.inlineMax)
      data.set(duckdb.get_data_from_pointer(entries.buffer as ArrayBuffer, from + textEntry.pointerAt, size), to);
    else for (let byte = 0; byte < size; byte++) data[to + byte] = entries[from + textEntry.inlineAt + byte] ?? 0;
  }
  return { valueOffsets, data };
}
