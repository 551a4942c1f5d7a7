/** Operator state that has left memory, by key. It is scratch: nothing opens it again once it is closed. */
export interface SpillFile {
  get(key: string): Uint8Array | undefined;
  put(entries: readonly SpilledEntry[]): void;
  /** Deletes up to `count` of the entries whose `newest` is before a time. */
  deleteBefore(time: number, count: number): void;
  /** Its size on disk. */
  bytes(): number;
  /** Deletes the file too. */
  close(): void;
}

export interface SpilledEntry {
  readonly key: string;
  /** The latest event time in it. */
  readonly newest: number;
  readonly value: Uint8Array;
}

export type OpenSpillFile = (path: string) => SpillFile;
