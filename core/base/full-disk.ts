import { constants } from "node:os";
import { ContinuumError, messageOf } from "./errors.ts";

/** Node.js has no name for a spent quota in some versions, so that is known by its number too. */
export function isFullDisk(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  const { code, errno }: NodeJS.ErrnoException = error;
  return code === "ENOSPC" || code === "EDQUOT" || errno === -constants.errno.EDQUOT;
}

/** `place` is a path, or a phrase with one, such as "the catalog at /data/catalog.sqlite". */
export function fullDisk(place: string, cause: unknown): ContinuumError {
  return new ContinuumError("unavailable", {
    problem: `Can't write to ${place}: its disk is full (${messageOf(cause)}).`,
    remedy: "Make room on that disk, or raise your quota on it, and try again.",
    cause,
  });
}

/**
 * Gives any other error back as it is. A failed write to a file that is already open has no path, so `place` says
 * what was being written.
 */
export function explainFullDisk(error: unknown, place: string): unknown {
  if (!isFullDisk(error)) return error;
  const { dest, path } = error as { readonly dest?: string; readonly path?: string };
  return fullDisk(dest ?? path ?? place, error);
}
