/** The old tier: immutable objects under unique keys. A key is `/`-separated, and never comes from a record. */
export interface Store {
  /** Names this store in messages. Holds no secret. */
  readonly label: string;
  /** Once this resolves the object is durable. A reader sees all of it or none. */
  put(key: string, file: string): Promise<void>;
  /**
   * Copies an object to a new local file. Gives false, and leaves no file, if there is no such object. A caller that needs
   * only the object's end gives `from`, and a store may then leave out the bytes before that position. One that does may
   * also leave out those from `to` on. The file's size tells the caller what was left out.
   */
  get(key: string, file: string, from?: number, to?: number): Promise<boolean>;
  /** Deleting a missing object succeeds. */
  delete(keys: readonly string[]): Promise<void>;
  list(prefix: string): AsyncIterable<StoredObject>;
  /** Removes what a `put` that was killed has left, in a store where one can leave anything. An erasure calls it. */
  discardPartialUploads?(): Promise<void>;
  /** Where another tool finds the object: a path or an `s3://` address. */
  locate(key: string): string;
  close(): Promise<void>;
}

export interface StoredObject {
  readonly key: string;
  readonly bytes: number;
}
