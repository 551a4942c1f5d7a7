import { ContinuumError, messageOf } from "../base/errors.ts";
import type { NotedError } from "../catalog/cluster/entries.ts";

/** A statement needed more than `memory` allows. The same work would fail again, so callers try a smaller piece. */
export class OutOfMemoryError extends ContinuumError {}

/** An expression or an aggregate could not take one of the values that it was given. */
export class BadValueError extends ContinuumError {}

const failures = { memory: OutOfMemoryError, value: BadValueError };

/** With `errorOf`, carries an error's class from one process to another. */
export function failureOf(error: ContinuumError): keyof typeof failures | undefined {
  if (error instanceof OutOfMemoryError) return "memory";
  return error instanceof BadValueError ? "value" : undefined;
}

export function errorOf(noted: NotedError): ContinuumError {
  return new (noted.failure ? failures[noted.failure] : ContinuumError)(noted.kind, noted);
}

export function isSumOverflow(error: unknown): boolean {
  return error instanceof BadValueError && /Overflow in (SUM|HUGEINT)/.test(error.problem);
}

export function unknownZoneIn(error: BadValueError): string | undefined {
  return /Unknown TimeZone '(.*)'!/.exec(error.problem)?.[1];
}

/** Gives one of DuckDB's errors a kind and a remedy. */
export function explain(cause: unknown): ContinuumError {
  const [first = ""] = messageOf(cause).split("\n");
  // A write in the background quotes its own error as JSON.
  const plain = first.replace(/Async write failed .*?"exception_message":"((?:[^"\\]|\\.)*)".*/, (_, text: string) =>
    text.replaceAll('\\"', '"'),
  );
  const problem = `${plain.replace(/\.$/, "")}.`;
  if (/^Out of Memory|Failed to commit: (could not allocate|failed to (allocate|pin))/.test(problem)) {
    return new OutOfMemoryError("unavailable", {
      problem,
      remedy: 'Raise "memory" in the config, or lower "threads".',
      cause,
    });
  }
  if (/^(IO|TransactionContext) Error/.test(problem)) {
    const remedy = /No space left|quota exceeded/i.test(problem)
      ? "The disk is full. Make room on it, or raise your quota on it, and try again."
      : "Check that the file is there and can be read and written, and try again.";
    return new ContinuumError("unavailable", { problem, remedy, cause });
  }
  if (/^(Out of Range|Conversion) Error/.test(problem)) {
    const remedy = "A value doesn't fit its type. Use a wider one, such as t.decimal(38, 0), or filter the value out.";
    return new BadValueError("invalid", { problem, remedy, cause });
  }
  const remedy = "Check the job's sql templates and patterns.";
  if (/^(Invalid Input|Not implemented|Divide by Zero|Decimal|Syntax) Error/.test(problem))
    return new BadValueError("invalid", { problem, remedy, cause });
  if (/^(Binder|Parser|Catalog) Error/.test(problem)) return new ContinuumError("invalid", { problem, remedy, cause });
  return new ContinuumError("bug", { problem, remedy: "Nothing was committed. Please report this.", cause });
}
