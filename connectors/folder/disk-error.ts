import { ContinuumError, messageOf } from "../../core/errors.ts";

const misplaced = new Set(["EACCES", "EPERM", "EROFS", "ENOTDIR", "EISDIR", "EEXIST", "ENAMETOOLONG", "ELOOP"]);

export function codeOf(error: unknown): string {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : "";
}

/** Says whether a file system's error needs a different path, or only room or time. */
export function diskError(label: string, cause: unknown): ContinuumError {
  if (cause instanceof ContinuumError) return cause;
  const problem = `Can't use ${label}: ${messageOf(cause)}.`;
  return misplaced.has(codeOf(cause))
    ? new ContinuumError("invalid", { problem, remedy: "Check the path and its permissions.", cause })
    : new ContinuumError("unavailable", { problem, remedy: "Check that the disk is there and has room.", cause });
}
