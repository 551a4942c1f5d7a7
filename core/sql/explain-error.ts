import { ContinuumError, messageOf } from "../errors.ts";

/** A statement needed more than `memory` allows. The same work would fail again, so callers try a smaller piece. */
export class OutOfMemoryError extends ContinuumError {}

/** Gives one of DuckDB's errors a kind and a remedy. */
export function explain(cause: unknown): ContinuumError {
  const [first = ""] = messageOf(cause).split("\n");
  // A write in the background quotes its own error as JSON.
  const plain = first.replace(/Async write failed .*?"exception_message":"((?:[^"\\]|\\.)*)".*/, (_, text: string) =>
    text.replaceAll('\\"', '"'),
  );
  const problem = `${plain.replace(/\.$/, "")}.`;
  if (problem.startsWith("Out of Memory")) {
    return new OutOfMemoryError("unavailable", {
      problem,
      remedy: 'Raise "memory" in the config, or lower "threads".',
      cause,
    });
  }
  if (/^(IO|TransactionContext) Error/.test(problem)) {
    return new ContinuumError("unavailable", {
      problem,
      remedy: "Check that the disk has room and can be written.",
      cause,
    });
  }
  if (/^(Out of Range|Conversion) Error/.test(problem)) {
    const remedy = "A value doesn't fit its type. Use a wider one, such as t.decimal(38, 0), or filter the value out.";
    return new ContinuumError("invalid", { problem, remedy, cause });
  }
  if (/^(Binder|Parser|Catalog|Invalid Input) Error/.test(problem)) {
    return new ContinuumError("invalid", { problem, remedy: "Check the job's sql templates and patterns.", cause });
  }
  return new ContinuumError("bug", { problem, remedy: "Nothing was committed. Please report this.", cause });
}
