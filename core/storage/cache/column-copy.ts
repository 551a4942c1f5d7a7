import { createHash } from "node:crypto";
import { type FileHandle, open, rm, stat } from "node:fs/promises";
import { crc32 } from "@node-rs/crc32";
import { fingerprint } from "../../base/fingerprint.ts";
import { limits } from "../../base/limits.ts";
import { readBytes } from "../../base/read-bytes.ts";
import type { InlineFile, StoredFile } from "../../catalog/entries.ts";
import type { ParquetFile, Tail } from "../../catalog/stream/entries.ts";
import { type ColumnEntry, chunksOf, directoryIn, parquetMark } from "./column-directory.ts";
import { type ByteRange, readRanges } from "./read-ranges.ts";

// A copy of some columns is a sparse file of the object's size. It has the tail and those columns where the object has
// them, so DuckDB reads it as it would the whole.

/** A file of which only some columns will be read. Its local copy may lack the others, and they are not checked. */
export interface FileColumns extends StoredFile {
  readonly tail: Tail;
  readonly columns: readonly string[];
}

/** The file itself, if it has no column directory. */
export function onlyColumns(file: ParquetFile, columns: readonly string[]): StoredFile | FileColumns {
  return file.tail ? { ...file, tail: file.tail, columns } : file;
}

export function isFileColumns(file: StoredFile | InlineFile): file is FileColumns {
  return "columns" in file;
}

/** What a copy is known by: its object's hash, and after a dot the columns that it is for. */
export function copyName(file: StoredFile | InlineFile): string {
  return isFileColumns(file) ? `${file.hash}.${fingerprint(JSON.stringify(file.columns))}` : file.hash;
}

/** Whether a local copy, whole or not, has the tail and the columns as they were written. */
export async function hasColumns(path: string, file: FileColumns): Promise<boolean> {
  if ((await stat(path)).size !== file.bytes) return false;
  const wanted = wantedIn(await readBytes(path, file.tail.bytes, tailOf(file).from), file);
  if (!wanted) return false;
  const columns = wanted.map((column) => ({ ...column, found: 0 }));
  await readRanges(path, chunksOf(columns), (bytes, { column }) => {
    column.found = crc32(bytes, column.found);
  });
  return columns.every(({ crc, found }) => found === crc);
}

/** Asks the store for a range of the object, as a new file. False if there is no such object. */
export type GetRange = (path: string, range: ByteRange) => Promise<boolean>;

/**
 * What a download of some columns left at its path: the `columns`, checked; the `whole` object, not checked, from a store
 * that has no ranged reads; or `nothing`, if a part was wrong or missing, or the columns are most of the object.
 */
export type Downloaded = "columns" | "whole" | "nothing";

/** It may leave a file at `scratch`, and a useless one at `path`. */
export async function downloadColumns(
  file: FileColumns,
  get: GetRange,
  path: string,
  scratch: string,
): Promise<Downloaded> {
  const given = await fetchRange(file, get, tailOf(file), path);
  if (!given) return "nothing";
  if (given.from === 0) return "whole";
  const tail = await readBytes(path, file.tail.bytes);
  const wanted = wantedIn(tail, file);
  if (!wanted || !isWorthDividing(file, wanted)) return "nothing";

  const copy = await open(path, "w");
  try {
    await writeAt(copy, parquetMark, 0);
    await writeAt(copy, tail, given.from);
    return (await copyColumns(file, wanted, get, copy, scratch)) ? "columns" : "nothing";
  } finally {
    await copy.close();
  }
}

/** Requests go one after another, since a store that ignores their ends gives all the rest with the first. */
async function copyColumns(
  file: FileColumns,
  wanted: readonly ColumnEntry[],
  get: GetRange,
  copy: FileHandle,
  scratch: string,
): Promise<boolean> {
  const columns = wanted.map((column) => ({ ...column, found: createHash("sha256") }));
  const chunks = chunksOf(columns);
  let reached = 0;
  for (const request of requestsFor(chunks)) {
    if (request.to <= reached) continue;
    await rm(scratch, { force: true });
    const given = await fetchRange(file, get, request, scratch);
    if (!given) return false;
    const inScratch = chunks
      .filter(({ from, to }) => from >= request.from && to <= given.to)
      .map(({ from, to, column }) => ({ from: from - given.from, to: to - given.from, column }));
    await readRanges(scratch, inScratch, (bytes, { column }, position) => {
      column.found.update(bytes);
      return writeAt(copy, bytes, given.from + position);
    });
    reached = given.to;
  }
  return columns.every(({ hash, found }) => found.digest("hex") === hash);
}

/** The range that the store gave, which may reach to either end of the object. Undefined if it can't be any of those. */
async function fetchRange(
  { bytes }: StoredFile,
  get: GetRange,
  range: ByteRange,
  path: string,
): Promise<ByteRange | undefined> {
  if (!(await get(path, range))) return undefined;
  const { size } = await stat(path);
  return [range, { from: range.from, to: bytes }, { from: 0, to: bytes }].find(({ from, to }) => to - from === size);
}

/** Joins ranges across each gap that costs less to download than another request does. */
function requestsFor(chunks: readonly ByteRange[]): ByteRange[] {
  const requests: ByteRange[] = [];
  for (const { from, to } of chunks) {
    const isNear = from - (requests.at(-1)?.to ?? -Infinity) < limits.requestCostBytes;
    requests.push({ from: (isNear ? requests.pop() : undefined)?.from ?? from, to });
  }
  return requests;
}

/** Otherwise the whole object costs no more, and its copy serves every reader. */
function isWorthDividing(file: StoredFile, wanted: readonly ColumnEntry[]): boolean {
  const costOf = ({ from, to }: ByteRange): number => to - from + limits.requestCostBytes;
  return requestsFor(chunksOf(wanted)).reduce((sum, request) => sum + costOf(request), 0) < file.bytes;
}

/** A column that was added to the stream after the file was written is in no directory, and is not read from the file. */
function wantedIn(tailBytes: Buffer, { tail, columns }: FileColumns): ColumnEntry[] | undefined {
  return directoryIn(tailBytes, tail)?.filter(({ name }) => columns.includes(name));
}

function tailOf({ bytes, tail }: FileColumns): ByteRange {
  return { from: bytes - tail.bytes, to: bytes };
}

/** A disk that fills takes only some bytes, and gives its error at the next write. */
async function writeAt(file: FileHandle, bytes: Buffer, position: number): Promise<void> {
  for (let done = 0; done < bytes.length; )
    done += (await file.write(bytes, done, bytes.length - done, position + done)).bytesWritten;
}
