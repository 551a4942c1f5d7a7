import { ContinuumError, messageOf } from "../../../base/errors.ts";

/** Does some writing to a spool's file, and gives any failure a remedy. */
export function explainingFailure<T>(path: string, write: () => T): T {
  try {
    return write();
  } catch (cause) {
    throw new ContinuumError("unavailable", {
      problem: `Records could not be written to ${path}: ${messageOf(cause)}.`,
      remedy: "Check that the folder can be written and that its disk has room.",
      cause,
    });
  }
}
