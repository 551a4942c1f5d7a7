import { createHash } from "node:crypto";
import { open, stat } from "node:fs/promises";
import { crc32 } from "@node-rs/crc32";
import { limits } from "../../base/limits.ts";
import { readBytes } from "../../base/read-bytes.ts";
import type { StoredFile } from "../../catalog/entries.ts";
import type { ParquetFile, Tail } from "../../catalog/stream/entries.ts";
import type { Session } from "../../sql/session.ts";
import { filePaths } from "../../sql/text.ts";
import { checksumsOfBytes } from "./checksums.ts";
import { type ByteRange, readRanges } from "./read-ranges.ts";

// A segment's column directory says where each column's bytes are, and gives their checksums, so that some columns can be
// fetched and checked without the rest. It lies just before the footer, where Parquet's readers don't look:
//
//   mark | row groups | directory | its length | footer | its length | mark
//                     '------------------------ tail ----------------------'
//
// The catalog has only the tail's size and hash, however many columns there are.

/** A top-level column. Its checksums are of the bytes in its ranges, in order. */
export interface ColumnEntry {
  readonly name: string;
  readonly ranges: readonly ByteRange[];
  readonly hash: string;
  readonly crc: number;
}

export const parquetMark = Buffer.from("PAR1");
const lengthBytes = 4;
const trailerBytes = lengthBytes + parquetMark.length;
/** The most rows that DuckDB puts in a row group. */
const rowGroupRows = 122_880;

/**
 * Adds a directory to a file that DuckDB has just written. It adds none if the row groups are so small that leaving
 * columns out of them would not be worth the requests.
 */
export async function addColumnDirectory(sql: Session, path: string, rows: number): Promise<Tail | undefined> {
  const { size } = await stat(path);
  const groups = Math.max(Math.ceil(rows / rowGroupRows), 1);
  if (size / groups < limits.directoryGroupBytesMin) return undefined;
  const columns = await withChecksums(path, await columnRanges(sql, path));
  const dataEnd = columns.reduce((end, { ranges }) => Math.max(end, ranges.at(-1)?.to ?? 0), 0);
  const oldTail = await readBytes(path, size - dataEnd, dataEnd);
  const footerAt = footerStart(oldTail);
  const directory = Buffer.from(JSON.stringify(columns));
  const length = Buffer.alloc(lengthBytes);
  length.writeUInt32LE(directory.length);
  const tail = Buffer.concat([oldTail.subarray(0, footerAt), directory, length, oldTail.subarray(footerAt)]);
  const file = await open(path, "a");
  try {
    await file.truncate(dataEnd);
    await file.appendFile(tail);
  } finally {
    await file.close();
  }
  return { bytes: tail.length, hash: checksumsOfBytes(tail).hash };
}

export function withTail(file: StoredFile, tail: Tail | undefined): ParquetFile {
  return tail ? { ...file, tail } : file;
}

/** The directory in the bytes of a tail. Undefined if they are not the bytes that the catalog has the hash of. */
export function directoryIn(bytes: Buffer, tail: Tail): ColumnEntry[] | undefined {
  if (checksumsOfBytes(bytes).hash !== tail.hash) return undefined;
  const end = footerStart(bytes) - lengthBytes;
  return JSON.parse(bytes.toString("utf8", end - bytes.readUInt32LE(end), end));
}

function footerStart(tail: Buffer): number {
  const end = tail.length - trailerBytes;
  return end - tail.readUInt32LE(end);
}

/** All of some columns' ranges in the file's order, each with its column. */
export function chunksOf<Column extends Pick<ColumnEntry, "ranges">>(
  columns: readonly Column[],
): (ByteRange & { readonly column: Column })[] {
  return columns
    .flatMap((column) => column.ranges.map((range) => ({ ...range, column })))
    .sort((a, b) => a.from - b.from);
}

type ColumnPlace = Pick<ColumnEntry, "name" | "ranges">;

async function withChecksums(path: string, places: readonly ColumnPlace[]): Promise<ColumnEntry[]> {
  const columns = places.map((place) => ({ ...place, hash: createHash("sha256"), crc: 0 }));
  await readRanges(path, chunksOf(columns), (bytes, { column }) => {
    column.hash.update(bytes);
    column.crc = crc32(bytes, column.crc);
  });
  return columns.map((column) => ({ ...column, hash: column.hash.digest("hex") }));
}

/** A row group has a chunk for each leaf of the schema, and those of a struct's leaves are side by side. */
async function columnRanges(sql: Session, path: string): Promise<ColumnPlace[]> {
  const start = "least(dictionary_page_offset, data_page_offset)";
  const chunks = await sql.numbers(`SELECT column_id, ${start} AS _from, _from + total_compressed_size
    FROM parquet_metadata(${filePaths([path])}) ORDER BY _from`);
  const owners = await leafOwners(sql, path);
  const rangesByName = new Map(owners.map((name): [string, ByteRange[]] => [name, []]));
  for (const [leaf = 0, from = 0, to = 0] of chunks) {
    const ranges = rangesByName.get(owners[leaf] ?? "") ?? [];
    const adjoining = ranges.at(-1)?.to === from ? ranges.pop() : undefined;
    ranges.push({ from: adjoining?.from ?? from, to });
  }
  return [...rangesByName].map(([name, ranges]) => ({ name, ranges }));
}

/** The top-level column of each leaf. A schema is listed depth first from its root, and names alone can be ambiguous. */
async function leafOwners(sql: Session, path: string): Promise<string[]> {
  const [, ...elements] = await sql.rows(`SELECT name, num_children FROM parquet_schema(${filePaths([path])})`);
  const owners: string[] = [];
  let owner = "";
  let elementsLeft = 0;
  for (const [name, children] of elements) {
    if (elementsLeft === 0) owner = String(name);
    else elementsLeft--;
    elementsLeft += Number(children);
    if (!children) owners.push(owner);
  }
  return owners;
}
