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
}
