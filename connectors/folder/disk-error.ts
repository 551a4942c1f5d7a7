import { ContinuumError, messageOf } from "../../core/base/errors.ts";
import { explainFullDisk } from "../../core/base/full-disk.ts";

const misplaced = new Set([
  ...["EACCES", "EPERM", "EROFS", "ENOTDIR", "EISDIR", "EEXIST", "ENAMETOOLONG", "ELOOP"],
  // Node.js itself refuses a path with a NUL in it.
  "ERR_INVALID_ARG_VALUE",
]);

const tooManyFiles = "Raise the limit on open files, as with ulimit -n.";
const unreachable = "Check that the disk is there and works.";
const remedies: Readonly<Record<string, string>> = {
  EMFILE: tooManyFiles,
  ENFILE: tooManyFiles,
  ENOMEM: "Free some of the machine's memory.",
  EFBIG: "Raise the limit on a file's size, as with ulimit -f.",
  ENOENT: "Check that the path exists, and that nothing deletes it while it is in use.",
  EIO: unreachable,
  ENODEV: unreachable,
  ENXIO: unreachable,
  ESTALE: unreachable,
};

export function codeOf(error: unknown): string {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : "";
}

/** Says whether an error from using a file needs a different path, room, or time. It blames the disk only if sure. */
export function diskError(label: string, cause: unknown): ContinuumError {
  const explained = explainFullDisk(cause, label);
  if (explained instanceof ContinuumError) return explained;
  const problem = `Can't use ${label}: ${messageOf(cause)}.`;
  if (misplaced.has(codeOf(cause))) {
    return new ContinuumError("invalid", { problem, remedy: "Check the path and its permissions.", cause });
  }
  const remedy = remedies[codeOf(cause)] ?? "Try again, and report this if it goes on.";
  return new ContinuumError("unavailable", { problem, remedy, cause });
}
