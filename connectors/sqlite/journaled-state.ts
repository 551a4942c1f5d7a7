import type { StateCache } from "../../core/ports/state-cache.ts";
import type { StateFile } from "./state-file.ts";

/** As JSON, a name keeps its NULs and lone surrogates, which the driver would lose. Values are JSON already. */
const idOf = (key: string, name: string): string => JSON.stringify([key, name]);

/** A set's members are ids in the file, which keeps them in order. They skip the journal, which has no order. */
const prefixOf = (set: string): string => `@${JSON.stringify(set)}`;

/** What the heap spends on an entry of a map and on two strings, beside their characters. */
const entryOverheadBytes = 96;

/** Entries that are held in memory. Null stands for a deletion. */
class Writes {
  readonly values = new Map<string, string | null>();
  /** The length of the journal's rows that have these writes. */
  journalBytes = 0;
  #heapBytes = 0;

  set(id: string, value: string | null): void {
    const before = this.values.get(id);
    this.#heapBytes +=
      (value?.length ?? 0) + (before === undefined ? id.length + entryOverheadBytes : -(before?.length ?? 0));
    this.values.set(id, value);
  }

  /** What it takes in memory or in the journal, whichever is more. */
  get bytes(): number {
    return Math.max(this.#heapBytes, this.journalBytes);
  }
}

/**
 * A `process` step's state, with its recent writes in memory. A commit stores those as one row of a journal, and so costs
 * no statement for each key. Memory has two generations of writes. As the newer one fills, the older one moves into the
 * file's own entries, a few with each commit. A key that is written in every generation is never moved at all.
 */
export class JournaledState implements StateCache {
  readonly #file: StateFile;
  readonly #generationBytes: number;
  #uncommitted = new Writes();
  #newer = new Writes();
  #older = new Writes();
  #olderToMove = this.#older.values.entries();
  #olderMoved = 0;
  #lastJournalId = 0;
  /** The last row of the journal that belongs to the older generation. */
  #olderJournalId = 0;
  /** Whether the generations have changed since the last commit, so that a rollback must read them again. */
  #hasChangedGenerations = false;

  /** It closes the file if the journal can't be read. */
  constructor(file: StateFile, generationBytes: number) {
    this.#file = file;
    this.#generationBytes = generationBytes;
    try {
      this.#readJournal();
    } catch (error) {
      file.close();
      throw error;
    }
  }

  token(): string | undefined {
    return this.#file.token();
  }

  get(key: string, name: string): string | undefined {
    const id = idOf(key, name);
    for (const { values } of [this.#uncommitted, this.#newer, this.#older]) {
      const value = values.get(id);
      if (value !== undefined) return value ?? undefined;
    }
    return this.#file.get(id);
  }

  set(key: string, name: string, value: string | null): void {
    this.#uncommitted.set(idOf(key, name), value);
    if (this.#uncommitted.bytes >= this.#generationBytes) this.#moveAllToFile();
  }

  addMember(set: string, member: string): void {
    this.#file.set(prefixOf(set) + member, "");
  }

  removeMember(set: string, member: string): void {
    this.#file.set(prefixOf(set) + member, null);
  }

  firstMembers(set: string, count: number): string[] {
    const prefix = prefixOf(set);
    return this.#file.idsBetween(prefix, `${prefix}~`, count).map((id) => id.slice(prefix.length));
  }

  clear(): void {
    this.#forgetAll();
    this.#file.clear();
  }

  commit(token: string): void {
    this.#hasChangedGenerations = true;
    if (this.#uncommitted.values.size > 0) this.#appendToJournal();
    this.#moveOlder();
    this.#file.commit(token);
    this.#hasChangedGenerations = false;
  }

  rollback(): void {
    this.#uncommitted = new Writes();
    this.#file.rollback();
    if (this.#hasChangedGenerations) this.#readJournal();
  }

  close(): void {
    this.#file.close();
  }

  /** A row of the journal is a JSON array, in which each entry's id is followed by its value. */
  #appendToJournal(): void {
    const parts: string[] = [];
    for (const [id, value] of this.#uncommitted.values) {
      parts.push(id, JSON.stringify(value));
      this.#newer.set(id, value);
    }
    this.#uncommitted = new Writes();
    const text = `[${parts.join()}]`;
    this.#file.appendToJournal(++this.#lastJournalId, text);
    this.#newer.journalBytes += text.length;
  }

  /** Makes both generations again. Some of the older writes may have been moved already, and moving them again does no harm. */
  #readJournal(): void {
    this.#forgetAll();
    for (const { id, value } of this.#file.journal()) {
      const parts = JSON.parse(value) as unknown[];
      for (let at = 0; at < parts.length; at += 2)
        this.#newer.set(JSON.stringify(parts[at]), parts[at + 1] as string | null);
      this.#newer.journalBytes += value.length;
      this.#lastJournalId = id;
      if (this.#olderJournalId === 0 && this.#newer.bytes >= this.#generationBytes) this.#beginGeneration();
    }
    this.#hasChangedGenerations = false;
  }

  /** It keeps pace with the newer generation, so that all have moved by the time that one is full and takes its place. */
  #moveOlder(): void {
    const fullness = this.#newer.bytes / this.#generationBytes;
    // Waiting until it is half full gives busy keys the time to be written again.
    const due = this.#older.values.size * Math.min(2 * fullness - 1, 1);
    for (; this.#olderMoved < due; this.#olderMoved++) {
      const [id, value] = this.#olderToMove.next().value as [string, string | null];
      if (!this.#newer.values.has(id)) this.#file.set(id, value);
    }
    if (fullness < 1) return;
    this.#file.trimJournal(this.#olderJournalId);
    this.#beginGeneration();
  }

  #beginGeneration(): void {
    this.#olderJournalId = this.#lastJournalId;
    this.#setGenerations(this.#newer);
  }

  /** For more uncommitted writes than memory is to hold, as when the state is rebuilt. */
  #moveAllToFile(): void {
    const oldestFirst = [this.#older, this.#newer, this.#uncommitted];
    this.#forgetAll();
    // In order of id, each write finds the pages that the one before it used.
    for (const { values } of oldestFirst)
      for (const id of [...values.keys()].sort()) this.#file.set(id, values.get(id) ?? null);
    this.#file.trimJournal(this.#lastJournalId);
  }

  #forgetAll(): void {
    this.#hasChangedGenerations = true;
    this.#uncommitted = new Writes();
    this.#olderJournalId = 0;
    this.#setGenerations(new Writes());
  }

  #setGenerations(older: Writes): void {
    this.#newer = new Writes();
    this.#older = older;
    this.#olderToMove = older.values.entries();
    this.#olderMoved = 0;
  }
}
