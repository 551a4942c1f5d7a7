/**
 * What to do about an error: fix the input (`invalid`), wait and retry (`unavailable`), look again and
 * retry (`conflict`), repair stored data (`damaged`), or report it (`bug`).
 */
export type ErrorKind = "invalid" | "unavailable" | "conflict" | "damaged" | "bug";

export interface ErrorDetails {
  readonly problem: string;
  readonly remedy: string;
  readonly cause?: unknown;
}

export class ContinuumError extends Error {
  override readonly name: string = "ContinuumError";
  readonly kind: ErrorKind;
  readonly problem: string;
  readonly remedy: string;

  constructor(kind: ErrorKind, details: ErrorDetails) {
    super(`${details.problem} ${details.remedy}`, { cause: details.cause });
    this.kind = kind;
    this.problem = details.problem;
    this.remedy = details.remedy;
  }
}

/** Something was asked for by a name that doesn't exist. */
export class NotFoundError extends ContinuumError {
  constructor(problem: string, remedy: string) {
    super("invalid", { problem, remedy });
  }
}

/** The caller stopped waiting for some work, which goes on without it. */
export class DetachedError extends ContinuumError {}

export function invalid(problem: string, remedy: string): ContinuumError {
  return new ContinuumError("invalid", { problem, remedy });
}

export function isKind(error: unknown, kind: ErrorKind): error is ContinuumError {
  return error instanceof ContinuumError && error.kind === kind;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function assert(condition: unknown, invariant: string): asserts condition {
  if (condition) return;
  throw new ContinuumError("bug", {
    problem: `An internal rule was broken: ${invariant}.`,
    remedy: "Nothing was committed. Please report this.",
  });
}

/** Another process got there first. Looking again is always the answer. */
export function conflict(problem: string): ContinuumError {
  return new ContinuumError("conflict", { problem, remedy: "Try again; nothing was committed." });
}

/** This process runs code that is no longer the job's, and must stop. */
export class SupersededError extends ContinuumError {
  constructor(job: { readonly name: string; readonly version: string }, current: string) {
    super("conflict", {
      problem: `Job "${job.name}" is now at version ${current}, and this process has ${job.version}.`,
      remedy: "It does no more of that job's work; start it again with the new code.",
    });
  }
}
