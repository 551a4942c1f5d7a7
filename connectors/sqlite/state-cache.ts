import { mkdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { ContinuumError, messageOf } from "../../core/base/errors.ts";
import type { StateCache } from "../../core/ports/state-cache.ts";
import { diskError } from "../folder/disk-error.ts";
import { JournaledState } from "./journaled-state.ts";
import { isBusy, resultCodeOf, sqliteError } from "./sqlite-error.ts";
import { StateFile, StateMismatch } from "./state-file.ts";

/** A file that fails its checks is replaced by an empty one. That has no revision, so core rebuilds the state. */
export function openStateCache(path: string, generationBytes: number): StateCache | undefined {
  const open = (): JournaledState => new JournaledState(new StateFile(path), generationBytes);
  try {
    mkdirSync(dirname(path), { recursive: true });
    return new ReplaceableCache(path, () => openOrReplace(path, open));
  } catch (error) {
    if (isBusy(error)) return undefined;
    throw explain(path, error);
  }
}

function openOrReplace(path: string, open: () => JournaledState): JournaledState {
  try {
    return open();
  } catch (error) {
    if (isBusy(error)) throw error;
    // Damage shows as almost any error. One with another cause comes again from the new file, and is reported then.
    remove(path);
    return open();
  }
}

function remove(path: string): void {
  for (const ending of ["-wal", ""]) rmSync(path + ending, { force: true });
}

/** Explains a file's errors. If damage appears while the file is open, the call fails and the next finds it empty. */
class ReplaceableCache implements StateCache {
  readonly #path: string;
  readonly #open: () => JournaledState;
  #file: JournaledState | undefined;

  constructor(path: string, open: () => JournaledState) {
    this.#path = path;
    this.#open = open;
    this.#file = open();
  }

  token(): string | undefined {
    return this.#use((file) => file.token());
  }

  get(key: string, name: string): string | undefined {
    return this.#use((file) => file.get(key, name));
  }

  set(key: string, name: string, value: string | null): void {
    this.#use((file) => file.set(key, name, value));
  }

  addMember(set: string, member: string): void {
    this.#use((file) => file.addMember(set, member));
  }

  removeMember(set: string, member: string): void {
    this.#use((file) => file.removeMember(set, member));
  }

  firstMembers(set: string, count: number): string[] {
    return this.#use((file) => file.firstMembers(set, count));
  }

  clear(): void {
    this.#use((file) => file.clear());
  }

  commit(token: string): void {
    this.#use((file) => file.commit(token));
  }

  rollback(): void {
    try {
      this.#use((file) => file.rollback());
    } catch (error) {
      // Memory may now have only a part of the journal, so the next call opens the file again.
      this.#file?.close();
      this.#file = undefined;
      throw error;
    }
  }

  close(): void {
    this.#file?.close();
  }

  #use<Result>(action: (file: JournaledState) => Result): Result {
    try {
      this.#file ??= this.#open();
      return action(this.#file);
    } catch (error) {
      if (isDamage(error)) this.#discard();
      throw explain(this.#path, error);
    }
  }

  #discard(): void {
    this.#file?.close();
    this.#file = undefined;
    remove(this.#path);
  }
}

function isDamage(error: unknown): boolean {
  return error instanceof StateMismatch || /^SQLITE_(CORRUPT|NOTADB|ERROR)/.test(resultCodeOf(error) ?? "");
}

function explain(path: string, cause: unknown): ContinuumError {
  const label = `the copy of a job's state at ${path}`;
  if (!isDamage(cause)) return resultCodeOf(cause) ? sqliteError(label, cause) : diskError(label, cause);
  return new ContinuumError("unavailable", {
    problem: `Can't use ${label}: it is damaged (${messageOf(cause)}).`,
    remedy: "Nothing was lost. Try again, which rebuilds it.",
    cause,
  });
}
