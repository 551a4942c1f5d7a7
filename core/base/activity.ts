/** Work that keeps failing: when it began to, and its latest problem. */
export interface Failure {
  readonly since: number;
  readonly problem: string;
}

/**
 * Is told how each attempt at a run's work ended. `doing` names the work, as in `reading "orders"`. No method throws.
 */
export interface RunObserver {
  worked(doing: string): Promise<void>;
  /** `isLast` if it is not going to be tried again. */
  failed(doing: string, message: string, isLast: boolean): Promise<void>;
}

/** What this process's work has been doing, for its health and its metrics. */
export class Activity {
  /** The work whose last attempt failed, by its name. */
  readonly failing: Map<string, Failure>;
  readonly refreshListeners: Set<(job: string, ms: number) => void>;
  /** Its live runs that have begun, each of which reads every stream or stands by to. */
  readonly liveRuns: Set<object>;
  /** Only a run has one. Queries and views don't. */
  readonly observer: RunObserver | undefined;
  /** Set on a process's activity from when a live run is asked for, until that has registered and joined its fleet. */
  isStarting = false;

  /** A run passes in its process's activity, whose failures, listeners and runs it shares, and an observer of its own. */
  constructor(ofProcess?: Activity, observer?: RunObserver) {
    this.failing = ofProcess?.failing ?? new Map();
    this.refreshListeners = ofProcess?.refreshListeners ?? new Set();
    this.liveRuns = ofProcess?.liveRuns ?? new Set();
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
