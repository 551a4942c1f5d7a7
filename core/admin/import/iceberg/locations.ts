import { rm } from "node:fs/promises";
import { posix } from "node:path";
import { type ContinuumError, invalid } from "../../../base/errors.ts";
import type { SqlTask } from "../../../storage/tasks/task.ts";

/** Where tables are read from. A location is a local path or an `s3://` address. */
export interface Lake {
  /** The names of what is directly in a folder, or none if there is no such folder. */
  namesIn(folder: string): Promise<string[]>;
  hasFile(location: string): Promise<boolean>;
  /** Gives the path of a local copy, which is written at `spare` unless the file is local already. */
  fetch(location: string, spare: string): Promise<string>;
}

/** Gives the location at which to read a file, from the path that a table's metadata has for it. */
export type Locate = (path: string) => string;

const scheme = /^[a-z][a-z\d+.-]+:\//i;

/** Writers spell one place in several ways. None of them escapes a path as a URL would. */
export function normaliseLocation(path: string): string {
  const location = path.replace(/^s3[an]:/, "s3:").replace(/^file:(\/\/)?/, "");
  return (scheme.test(location) ? location : posix.normalize(location)).replace(/(?<=[^/])\/+$/, "");
}

/**
 * Metadata holds whole paths, which go stale when a table's folder is copied. A snapshot's `firstFile` is written beside
 * the metadata file. If the two are not laid out like that, the metadata file was taken out alone, and the paths hold.
 */
export function locatorFor(metadataFile: string, tableLocation: string, firstFile: string): Locate {
  const original = `${normaliseLocation(tableLocation)}/`;
  const copy = `${posix.dirname(posix.dirname(metadataFile))}/`;
  const inCopy = (path: string): string => {
    const location = normaliseLocation(path);
    return location.startsWith(original) ? copy + location.slice(original.length) : location;
  };
  const isInTable = posix.dirname(inCopy(firstFile)) === posix.dirname(metadataFile);
  return (path) => reachable(isInTable ? inCopy(path) : normaliseLocation(path), metadataFile);
}

function reachable(location: string, metadataFile: string): string {
  if (location.startsWith("s3://")) return location;
  if (scheme.test(location)) {
    throw invalid(
      `It lists ${location}, which is neither a local file nor in S3.`,
      "Copy the table's whole folder to one of those, and give the copy.",
    );
  }
  // Whoever can write to a bucket must not get to choose which of this machine's files are read.
  if (metadataFile.startsWith("s3://"))
    throw invalid(`It is in S3, and lists the local file ${location}.`, "Give a local copy of the table's folder.");
  return location;
}

export function missingFiles([first, ...others]: readonly string[]): ContinuumError {
  return invalid(
    `It lists ${first}, which is missing${others.length > 0 ? `, as are ${others.length} more of its files` : ""}.`,
    "If the table is a copy, copy all of its folder. If the snapshot has expired, give the table's current metadata file.",
  );
}

/** A table may be larger than the disk, so the copy of a file lasts only as long as `use`. */
export async function withLocalCopy<T>(
  task: SqlTask,
  lake: Lake,
  location: string,
  use: (path: string) => Promise<T>,
): Promise<T> {
  task.signal?.throwIfAborted();
  const spare = task.newPath("data");
  try {
    return await use(await lake.fetch(location, spare));
  } finally {
    await rm(spare, { force: true });
  }
}
