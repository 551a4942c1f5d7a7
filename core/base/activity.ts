export interface Failure {
  readonly since: number;
  readonly problem: string;
}

/** Told how each try at some work of a run ended. No method throws. */
export interface RunObserver {
  worked(doing: string): Promise<void>;
  /** `isLast` if it is not going to be tried again. */
  failed(doing: string, message: string, isLast: boolean): Promise<void>;
}

/** What this process's work has been doing, for its health and its metrics. */
export class Activity {
  /** By what is being done, for work whose last try failed. */
  readonly failing: Map<string, Failure>;
  readonly refreshListeners: Set<(job: string, ms: number) => void>;
  /** Only for the work of a run, and not for queries or views. */
  readonly observer: RunObserver | undefined;

  /** With arguments, it is one run's part of a process's activity. */
  constructor(ofProcess?: Activity, observer?: RunObserver) {
    this.failing = ofProcess?.failing ?? new Map();
    this.refreshListeners = ofProcess?.refreshListeners ?? new Set();
    this.observer = observer;
  }

  noteSuccess(doing: string): void {
    this.failing.delete(doing);
  }

  noteFailure(doing: string, problem: string, now: number): void {
    this.failing.set(doing, { since: this.failing.get(doing)?.since ?? now, problem });
  }

  refreshed(job: string, ms: number): void {
    for (const listener of this.refreshListeners) listener(job, ms);
  }
}
