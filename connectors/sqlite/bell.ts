// A bell is a file that writers touch after a commit, to wake readers in other processes. Watching the database itself
// would wake them before the commit is visible. The bell is only a hint, so its failures are ignored.
import { closeSync, existsSync, type FSWatcher, openSync, watch, writeFileSync, writeSync } from "node:fs";

/** Catches what the bell misses: a writer killed before it rang, or a file system that can't be watched. */
const pollMs = 250;
const stroke = Buffer.from("\n");

/** The writer's side. Only a listener creates the file, so a database that nobody listens to has none. */
export class Bell {
  readonly path: string;
  #descriptor: number | undefined;

  constructor(path: string) {
    this.path = path;
  }

  ring(): void {
    try {
      // To ask first is much cheaper than the error of a failed open.
      if (this.#descriptor === undefined && !existsSync(this.path)) return;
      this.#descriptor ??= openSync(this.path, "r+");
      writeSync(this.#descriptor, stroke, 0, stroke.length, 0);
    } catch {}
  }

  /** A later ring opens whichever file is at the path then. */
  close(): void {
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    this.#descriptor = undefined;
  }
}

export interface BellListener {
  /** There may have been a commit. It is called at each ring, and a few times a second besides. */
  onHint(): void;
  /** Rings began or ceased to be heard. */
  onHearing?(isHearing: boolean): void;
}

/** Gives the function that stops listening. Listening doesn't keep the process alive. */
export function listenToBell(path: string, listener: BellListener): () => void {
  let watcher: FSWatcher | undefined;
  const stopWatching = (): void => {
    if (watcher === undefined) return;
    watcher.close();
    watcher = undefined;
    listener.onHearing?.(false);
  };
  try {
    writeFileSync(path, "", { flag: "a" });
  } catch {
    // A process that may only read the folder can still watch a bell that another has made.
  }
  try {
    watcher = watch(path, { persistent: false }, () => listener.onHint()).on("error", stopWatching);
  } catch {}
  const timer = setInterval(() => listener.onHint(), pollMs).unref();
  if (watcher !== undefined) listener.onHearing?.(true);
  return () => {
    clearInterval(timer);
    stopWatching();
  };
}
