/**
 * A local copy of a `process` step's current state, on disk so that it can outgrow memory. It is only a
 * cache: the catalog's results are the truth, and a copy whose `revision` differs is rebuilt from them.
 * Calls are synchronous, because the user's function is.
 */
export interface StateCache {
  /** What the last `commit` was given, or undefined if the cache is new. */
  token(): string | undefined;
  get(key: string, name: string): string | undefined;
  /** Null deletes. Writes are seen by `get` at once, and last only if committed. */
  set(key: string, name: string, value: string | null): void;
  /** Beside its entries it has sets of text, in the order of their bytes. A member must begin with a digit. */
  addMember(set: string, member: string): void;
  removeMember(set: string, member: string): void;
  firstMembers(set: string, count: number): string[];
  clear(): void;
  commit(revision: string): void;
  rollback(): void;
  close(): void;
}

/** Opens a cache for this process alone, or gives undefined if another has it open. A damaged file is replaced. */
export type OpenStateCache = (file: string) => StateCache | undefined;
