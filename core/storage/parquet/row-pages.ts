// An entry of a changelog is the data pages of a Parquet row group, with no page headers and no footer. It is cheap to
// write, and DuckDB can read hundreds of entries at once when those are added, with no JavaScript for each row.
//
// Entries are stored, so every later release must read this layout. A varint has seven bits to a byte, lowest first.
//
//   byte     The version, which is 1.
//   varint   The number of rows.
//   varint   The number of pages. There is one for each scalar in the schema, depth first, and then three for the rows'
//            times, ids and signs.
//   For each page:
//     varint   Its count of values, where a null or an empty list counts as one.
//     varint   Its length in bytes.
//     bytes    The body of an uncompressed Parquet data page, version 1: repetition levels if the scalar is in a list,
//              definition levels, and PLAIN values. Levels follow their length in four bytes, and are RLE runs.
//
// Every column, field and item is optional, and a list has Parquet's usual three levels. An int or bigint is INT64, a
// timestamp is INT64 milliseconds, a float is DOUBLE, and a boolean is BOOLEAN. A string, JSON or decimal ("-0.05") is
// UTF-8 in a BYTE_ARRAY. The last three pages have no levels: a time is INT64 milliseconds, an id is UTF-8, and a sign
// is a BOOLEAN that is true for an addition. An entry doesn't hold its schema, so the reader must be given the same one.

import { writeFileSync } from "node:fs";
import { ContinuumError, invalid, messageOf } from "../../base/errors.ts";
import type { SignedRow } from "../../base/live/values.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import { parquet, type Relation } from "../../sql/text.ts";
import { encodeChunks, movedBy, type ParquetPage, runsChunk } from "./chunks.ts";
import { footerOf, magic, type ParquetColumn } from "./footer.ts";
import { PageWriter } from "./page-writer.ts";
import { PlainColumn, scratchBytesMax } from "./plain-column.ts";
import { layoutOf } from "./row-layout.ts";

const version = 1;

/** The columns that an entry has after those of its schema. */
const ownColumns: readonly ParquetColumn[] = [
  { name: "_ms", type: "INT64", repetition: "required" },
  { name: "_id", type: "BYTE_ARRAY", annotation: "text", repetition: "required" },
  { name: "_is_added", type: "BOOLEAN", repetition: "required" },
];
const orderColumn: ParquetColumn = { name: "_order", type: "INT64", repetition: "required" };
const ownSelected = ["_ms * 1000 AS _time", "_id", "_is_added::INTEGER * 2 - 1 AS _sign", "_order"];

// Encoding never waits, so one set of buffers serves the whole process.
const firstCapacity = 1024;
const entry = new PlainColumn(firstCapacity);
const page = new PlainColumn(firstCapacity);
const pageWriter = new PageWriter();

/** Encodes rows as one entry. */
export function encodeRows(columns: Schema, rows: readonly SignedRow[]): Buffer {
  const { leaves } = layoutOf(columns);
  entry.clearAndShrink(scratchBytesMax);
  page.clearAndShrink(scratchBytesMax);
  entry.addByte(version);
  entry.addVarint(rows.length);
  entry.addVarint(leaves.length + ownColumns.length);
  for (const leaf of leaves) {
    const position = leaf.path[0] as number;
    const column = rows.map(({ values }) => values[position] ?? null);
    endPage(pageWriter.write(page, leaf, column));
  }

  for (const { time } of rows) page.addInt64(time);
  endPage(rows.length);
  for (const { id } of rows) page.addText(id);
  endPage(rows.length);
  for (const { sign } of rows) page.addByte(sign === 1 ? 1 : 0);
  page.packBits();
  endPage(rows.length);
  return Buffer.from(entry.values());
}

function endPage(count: number): void {
  entry.addVarint(count);
  entry.addVarint(page.length);
  entry.addAll(page);
  page.clear();
}

/**
 * Writes entries as one Parquet file, and gives a relation over it, in the order of the entries and of their rows. It
 * has the schema's columns, `_time`, `_id`, `_sign`, and `_order`, which is the `order` of the row's entry.
 */
export function writePages(
  path: string,
  columns: Schema,
  entries: readonly { readonly bytes: Uint8Array; readonly order: number }[],
): Relation {
  const layout = layoutOf(columns);
  const pageCount = layout.leaves.length + ownColumns.length;
  const parsed = entries
    .map(({ bytes, order }) => ({ order, ...parseEntry(bytes, pageCount) }))
    .filter(({ rows }) => rows > 0);
  const rows = parsed.reduce((sum, { rows }) => sum + rows, 0);
  // DuckDB spends far more on a row group than on a page, so all of the entries go into one.
  const chunks = Array.from({ length: pageCount }, (_, at) => ({
    pages: parsed.map(({ pages }) => pages[at] as ParquetPage),
  }));
  const orders = runsChunk(
    parsed.map(({ order, rows }) => ({ value: order, rows })),
    "INT64",
  );
  const { parts, placed } = encodeChunks([...chunks, orders]);
  const groups = rows === 0 ? [] : [{ rows, chunks: movedBy(placed, magic.length) }];
  const footer = footerOf([...layout.columns, ...ownColumns, orderColumn], groups);
  writeScratch(path, Buffer.concat([magic, ...parts, ...footer]));
  return `(SELECT ${[...layout.selected, ...ownSelected]} FROM ${parquet([path])})`;
}

function parseEntry(bytes: Uint8Array, pageCount: number): { rows: number; pages: ParquetPage[] } {
  if (bytes.length > 0 && bytes[0] !== version) {
    throw invalid(
      `A changelog entry has format ${bytes[0]}, and this release of Continuum reads only format ${version}.`,
      "Upgrade to the release that wrote it, or a later one.",
    );
  }
  let at = 1;
  const varint = (): number => {
    let value = 0;
    for (let weight = 1; at < bytes.length; weight *= 128) {
      const byte = bytes[at++] as number;
      value += (byte & 127) * weight;
      if (byte < 128) return value;
    }
    throw damagedEntry("ends too soon");
  };
  const rows = varint();
  if (varint() !== pageCount) throw damagedEntry("has other columns than its job");
  const pages: ParquetPage[] = [];
  while (pages.length < pageCount) {
    const count = varint();
    const length = varint();
    pages.push({ count, parts: [bytes.subarray(at, at + length)] });
    at += length;
  }
  if (at !== bytes.length) throw damagedEntry("is not as long as its pages");
  return { rows, pages };
}

function damagedEntry(fault: string): ContinuumError {
  return new ContinuumError("damaged", {
    problem: `A changelog entry ${fault}.`,
    remedy: "Restore the catalog from a backup.",
  });
}

/** The file can be made again from the catalog, so it is not synced. */
function writeScratch(path: string, bytes: Uint8Array): void {
  try {
    writeFileSync(path, bytes);
  } catch (cause) {
    throw new ContinuumError("unavailable", {
      problem: `A changelog could not be written to ${path}: ${messageOf(cause)}.`,
      remedy: "Check that the folder can be written and that its disk has room.",
      cause,
    });
  }
}
