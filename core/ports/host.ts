/** The machine and process that a project runs in. */
export interface Host {
  /** The same for two processes only if each can see the other's pid. */
  readonly machine: string;
  readonly pid: number;
  /** Tells this process from an earlier one that had its pid. */
  readonly started: string;
  isAlive(pid: number): boolean;
  /** Unique across all processes, and safe in a path. */
  newId(): string;
  /** Undefined where a thread can't have a priority of its own. */
  readonly backgroundThreads?: BackgroundThreads | undefined;
}

/** The threads that bulk work runs on: those of Node's pool, and those that DuckDB starts. */
export interface BackgroundThreads {
  /** Counts the threads that begin during `start` among them. */
  adopt<T>(start: () => Promise<T>): Promise<T>;
  /** Has them give way to the main thread whenever the cores are all busy. It lasts until the process ends. */
  lowerPriority(): Promise<void>;
}
