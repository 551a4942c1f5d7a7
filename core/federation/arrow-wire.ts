import type { DuckDBValue } from "@duckdb/node-api";
import { arrowRows, arrowTable } from "../base/schema/arrow.ts";
import type { Schema } from "../base/schema/data-type.ts";
import { type Row, rowReader, toDuckValue } from "../base/schema/values.ts";
import type { Session, Table } from "../sql/session.ts";
import { ident, names, type Relation, sqlType } from "../sql/text.ts";

/** The marker that ends an Arrow stream. */
const endBytes = 8;
/** Each message begins with a 4-byte marker and its 4-byte length. */
const prefixBytes = 8;
const lengthOffset = 4;

/** A table as one Arrow stream, a batch at a time. */
export async function* toArrow(sql: Session, table: Table, columns: Schema): AsyncIterable<Uint8Array> {
  const { tableToIPC } = await import("apache-arrow");
  const read = rowReader(columns);
  const streamOf = async (rows: readonly Row[]): Promise<Uint8Array> =>
    tableToIPC(await arrowTable(columns, rows), "stream");
  // The library writes whole streams. We send the schema once, then only the batch of each page's stream, then the end.
  const empty = await streamOf([]);
  const schemaBytes = prefixBytes + new DataView(empty.buffer, empty.byteOffset).getInt32(lengthOffset, true);
  yield empty.subarray(0, schemaBytes);
  for await (const page of sql.pages(table, names(columns)))
    yield (await streamOf(page.map(read))).subarray(schemaBytes, -endBytes);
  yield empty.subarray(-endBytes);
}

/** An Arrow stream's rows. It throws unless they have exactly these columns, and are as many as was said. */
export async function* fromArrow(
  body: AsyncIterable<Uint8Array>,
  columns: Schema,
  count: number,
): AsyncIterable<Row[]> {
  const { RecordBatchReader } = await import("apache-arrow");
  let found = 0;
  for await (const batch of await RecordBatchReader.from(body)) {
    if (batch.schema.names.join() !== Object.keys(columns).join())
      throw new Error("its rows have other columns than were asked for");
    found += batch.numRows;
    yield arrowRows(batch, columns);
  }
  if (found !== count) throw new Error(`it sent ${found} of ${count} rows`);
}

/** Reads an Arrow stream into a table, with each value checked against its column's type. */
export async function receive(
  sql: Session,
  body: AsyncIterable<Uint8Array>,
  columns: Schema,
  count: number,
): Promise<{ rows: Relation; bytes: number }> {
  const all = Object.entries(columns);
  const table = await sql.create(all.map(([name, type]) => `${ident(name)} ${sqlType(type)}`));
  let bytes = 0;
  async function* counted(): AsyncIterable<Uint8Array> {
    for await (const chunk of body) {
      bytes += chunk.length;
      yield chunk;
    }
  }
  for await (const rows of fromArrow(counted(), columns, count))
    await sql.append(
      table,
      rows.map((row): DuckDBValue[] => all.map(([name, type]) => toDuckValue(row[name], type, name))),
    );
  return { rows: table, bytes };
}
