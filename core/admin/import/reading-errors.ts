import { ContinuumError, invalid, messageOf } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { OutOfMemoryError } from "../../sql/explain-error.ts";

const engineErrorStart = /^[A-Z][\w ]* Error: /;
const pathMention = / in (Parquet )?file ["'].*?["']|(?<=file) '.*?'/i;
const diskFullCodes = ["ENOSPC", "EDQUOT"];
/** DuckDB quotes the value that it can't read, which may be of any size. */
const detailLengthMax = 300;

/**
 * DuckDB's own words for why a statement failed, without the path of our copy of the file. Undefined for an error that
 * is not DuckDB's, and for a lack of memory, which says nothing of the file.
 */
export function engineDetail(error: unknown): string | undefined {
  if (!(error instanceof ContinuumError) || error instanceof OutOfMemoryError) return undefined;
  if (error.cause === undefined || error.cause instanceof ContinuumError) return undefined;
  const [message = ""] = messageOf(error.cause).split("\n");
  if (!engineErrorStart.test(message)) return undefined;
  const detail = message.replace(engineErrorStart, "").replace(pathMention, "");
  return detail.slice(0, detailLengthMax).replace(/[.!:\s]+$/, "");
}

export function tooLarge(what: string): ContinuumError {
  return invalid(
    `${what} is over ${limits.recordBytesMax / 2 ** 20} MiB, the limit for a record.`,
    "Split it, or keep large values elsewhere and refer to them.",
  );
}

/** Runs one step of reading a user's file. Whatever goes wrong names the file, with a remedy for that kind of fault. */
export async function withFileName<T>(name: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    if (error instanceof ContinuumError) throw prefixed(name, error);
    const { code = "", syscall } = (error ?? {}) as NodeJS.ErrnoException;
    if (syscall === undefined) throw error;
    const remedy = diskFullCodes.includes(code)
      ? "Reading it needs a copy in the project's cache folder. Make room on that disk."
      : "Check that it is still there and can be read, and try again.";
    const problem = `${name} couldn't be read: ${messageOf(error)}.`;
    throw new ContinuumError("unavailable", { problem, remedy, cause: error });
  }
}

function prefixed(name: string, cause: ContinuumError): ContinuumError {
  if (cause.kind === "unavailable") {
    const Unavailable = cause instanceof OutOfMemoryError ? OutOfMemoryError : ContinuumError;
    const problem = `Reading ${name} stopped. ${cause.problem}`;
    return new Unavailable("unavailable", { problem, remedy: cause.remedy, cause });
  }
  // DuckDB's errors come with remedies for a job's SQL.
  const detail = engineDetail(cause);
  const { kind, problem, remedy } =
    detail === undefined
      ? cause
      : invalid(`It can't be read: ${detail}.`, "Mend what that names, or export the records again in another format.");
  if (kind !== "invalid") return cause;
  return new ContinuumError(kind, { problem: `${name} was refused. ${problem}`, remedy, cause });
}
