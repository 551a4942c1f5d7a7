import { ContinuumError, messageOf } from "../../core/base/errors.ts";
import { fullDisk } from "../../core/base/full-disk.ts";

/** SQLite's primary result code, such as "SQLITE_BUSY". Undefined for an error that is not SQLite's. */
export function resultCodeOf(error: unknown): string | undefined {
  return error instanceof Error && "sqliteCodeName" in error ? String(error.sqliteCodeName) : undefined;
}

export const isBusy = (error: unknown): boolean => /^SQLITE_(BUSY|PROTOCOL)/.test(resultCodeOf(error) ?? "");

export function sqliteError(label: string, cause: unknown): ContinuumError {
  const code = resultCodeOf(cause) ?? "";
  if (code === "SQLITE_FULL") return fullDisk(label, cause);
  const problem = `Can't use ${label}: ${messageOf(cause)}.`;
  if (/^SQLITE_(NOTADB|CORRUPT|ERROR)/.test(code)) {
    const remedy = "Check the path, or restore the file from a backup.";
    return new ContinuumError("damaged", { problem, remedy, cause });
  }
  if (/^SQLITE_(READONLY|PERM)/.test(code)) {
    return new ContinuumError("invalid", { problem, remedy: "Check the path and its permissions.", cause });
  }
  if (code.startsWith("SQLITE_CANTOPEN")) {
    // SQLite doesn't say why. A disk with no room for another file is one of the reasons.
    const remedy = "Check the path and its permissions, and that there is room for a new file.";
    return new ContinuumError("invalid", { problem, remedy, cause });
  }
  return new ContinuumError("unavailable", { problem, remedy: remedyFor(cause, code), cause });
}

function remedyFor(cause: unknown, code: string): string {
  if (isBusy(cause)) return "Stop the process that holds its lock.";
  if (code === "SQLITE_NOMEM") return "Free some of the machine's memory.";
  // This is how SQLite reports a spent quota, and a disk too full for the index of its write-ahead log.
  if (code.startsWith("SQLITE_IOERR")) return "Check that the disk is there, and that it and your quota have room.";
  return "Try again, and report this if it goes on.";
}
