import { rm, stat } from "node:fs/promises";
import { ContinuumError } from "../../base/errors.ts";
import { readBytes } from "../../base/read-bytes.ts";
import type { StoredFile } from "../../catalog/entries.ts";
import type { Store } from "../../ports/store.ts";

/** Enough for the footer of most segments, so that it takes one request. */
const usualFooterBytes = 64 * 1024;
/** A Parquet file ends with its footer's length and a mark, of four bytes each, and begins with that mark. */
const trailerBytes = 8;
const markBytes = 4;

/** Copies as much of the end of a Parquet object as has its footer, so that publishing an archive doesn't download it. */
export async function copyFooter(store: Store, file: StoredFile, path: string): Promise<void> {
  const copyEnd = async (bytes: number): Promise<void> => {
    if (await store.get(file.key, path, Math.max(file.bytes - bytes, 0))) return;
    throw new ContinuumError("damaged", {
      problem: `${store.locate(file.key)} is missing.`,
      remedy: 'Run "continuum verify --repair".',
    });
  };
  await copyEnd(usualFooterBytes);
  const needed = (await footerLength(path)) + trailerBytes + markBytes;
  if (needed <= usualFooterBytes) return;
  await rm(path);
  await copyEnd(needed);
}

async function footerLength(path: string): Promise<number> {
  const { size } = await stat(path);
  // A file that is too short for a trailer counts as having no footer, and DuckDB then refuses it.
  return size < trailerBytes ? 0 : (await readBytes(path, trailerBytes, size - trailerBytes)).readUInt32LE();
}
