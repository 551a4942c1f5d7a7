export interface Failure {
  readonly since: number;
  readonly problem: string;
}

/** What this process's work has been doing, for its health and its metrics. */
export class Activity {
  /** By what is being done, for work whose last try failed. */
  readonly failing = new Map<string, Failure>();
  readonly refreshListeners = new Set<(job: string, ms: number) => void>();

  works(doing: string): void {
    this.failing.delete(doing);
  }

  fails(doing: string, problem: string, now: number): void {
    this.failing.set(doing, { since: this.failing.get(doing)?.since ?? now, problem });
  }

  refreshed(job: string, ms: number): void {
    for (const listener of this.refreshListeners) listener(job, ms);
  }
}
