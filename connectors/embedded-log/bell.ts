import { closeSync, type FSWatcher, openSync, watch, writeFileSync, writeSync } from "node:fs";

/** Catches what the bell misses: a writer killed before it rang, or a file system that can't be watched. */
const pollMs = 250;

/** Those waiting in this process, by the path of their bell. */
const sleepers = new Set<{ readonly bell: Bell; wake(): void }>();

/**
 * A file that writers touch after a commit, to wake readers in other processes. Watching the database itself would
 * wake them before the commit is visible. The bell is only a hint, so its failures are ignored.
 */
export class Bell {
  readonly #path: string;
  #watcher: FSWatcher | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  /** How often the bell has been heard. Note it before looking at the log, and no ring is missed. */
  rings = 0;

  /** Starts hearing other processes. */
  listen(): void {
    if (this.#watcher !== undefined) return;
    try {
      writeFileSync(this.#path, "", { flag: "a" });
      this.#watcher = watch(this.#path, { persistent: false }, () => this.#hear()).on("error", () => this.close());
    } catch {}
  }

  ring(): void {
    this.#hear();
    try {
      const descriptor = openSync(this.#path, "r+");
      try {
        writeSync(descriptor, "\n", 0);
      } finally {
        closeSync(descriptor);
      }
    } catch {}
  }

  /** Resolves on a ring, on abort, or after the delay or the poll's period, whichever is shorter. */
  sleep(ms: number, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        signal.removeEventListener("abort", wake);
        sleepers.delete(sleeper);
        resolve();
      };
      const sleeper = { bell: this, wake };
      const timer = setTimeout(wake, Math.min(ms, pollMs));
      signal.addEventListener("abort", wake);
      sleepers.add(sleeper);
    });
  }

  close(): void {
    this.#watcher?.close();
    this.#watcher = undefined;
    this.#hear();
  }

  #hear(): void {
    this.rings++;
    for (const sleeper of sleepers) if (sleeper.bell.#path === this.#path) sleeper.wake();
  }
}
