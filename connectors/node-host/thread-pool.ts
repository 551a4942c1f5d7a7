import { once } from "node:events";
import { parentPort, Worker } from "node:worker_threads";
import { Semaphore } from "async-mutex";
import type { BackgroundThreads } from "../../core/ports/host.ts";
import type { Threads } from "../../core/ports/threads.ts";

/** A thread holds tens of megabytes, so one that has had no work for this long is ended. */
const idleMsMax = 5000;
/** Threads make little garbage, but much of it holds buffers outside the heap, which only a collection frees. */
const resourceLimits = { maxYoungGenerationSizeMb: 4 };

/** An error's own fields don't cross between threads, so its code is sent beside it. */
type Reply<Result> = { readonly result: Result } | { readonly error: unknown; readonly code: unknown };

export interface ThreadPoolOptions {
  /** A module that calls `serveWork`. */
  readonly script: string;
  readonly count: number;
  readonly backgroundThreads: BackgroundThreads | undefined;
  /** Called once, if a thread can't be started. None is tried again. */
  readonly onUnavailable: (cause: unknown) => void;
}

/** Node's worker threads, each started when there is work for it. An idle one doesn't keep the process alive. */
export class ThreadPool<Work, Result> implements Threads<Work, Result> {
  readonly count: number;
  readonly #options: ThreadPoolOptions;
  readonly #turns: Semaphore;
  /** Each has the timer that will end it. */
  readonly #idle = new Map<Worker, NodeJS.Timeout>();
  #isAvailable = true;

  constructor(options: ThreadPoolOptions) {
    this.count = options.count;
    this.#options = options;
    this.#turns = new Semaphore(options.count);
  }

  run(work: Work): Promise<Result | undefined> {
    return this.#turns.runExclusive(async () => {
      const worker = this.#takeIdle() ?? (await this.#start());
      if (!worker) return undefined;
      worker.postMessage(work);
      // This rejects if the thread fails, as when it runs out of memory. It has ended then.
      const [reply] = (await once(worker, "message")) as [Reply<Result>];
      this.#rest(worker);
      if ("result" in reply) return reply.result;
      throw Object.assign(reply.error as Error, { code: reply.code });
    });
  }

  /** Work that is under way ends first. */
  async close(): Promise<void> {
    this.#isAvailable = false;
    await this.#turns.runExclusive(
      () => Promise.all([...this.#idle.keys()].map((idle) => this.#end(idle))),
      this.count,
    );
  }

  async #start(): Promise<Worker | undefined> {
    if (!this.#isAvailable) return undefined;
    const { script, backgroundThreads, onUnavailable } = this.#options;
    const start = async (): Promise<Worker> => {
      // The process's own flags, such as a loader or a debugger's port, are not for this thread.
      const worker = new Worker(script, { execArgv: [], resourceLimits });
      await once(worker, "message");
      return worker;
    };
    try {
      return await (backgroundThreads?.adopt(start) ?? start());
    } catch (cause) {
      if (this.#isAvailable) onUnavailable(cause);
      this.#isAvailable = false;
      return undefined;
    }
  }

  /** Takes the one that worked last, so that the others can end if there is little to do. */
  #takeIdle(): Worker | undefined {
    const [worker, timer] = [...this.#idle].at(-1) ?? [];
    if (!worker) return undefined;
    clearTimeout(timer);
    this.#idle.delete(worker);
    worker.ref();
    return worker;
  }

  #rest(worker: Worker): void {
    worker.unref();
    this.#idle.set(worker, setTimeout(() => this.#end(worker), idleMsMax).unref());
  }

  #end(worker: Worker): Promise<number> {
    clearTimeout(this.#idle.get(worker));
    this.#idle.delete(worker);
    return worker.terminate();
  }
}

/** Makes this thread one of a pool's. Its first message says that it is ready. */
export function serveWork<Work, Result>(doWork: (work: Work) => Result): void {
  const reply = (work: Work): Reply<Result> => {
    try {
      return { result: doWork(work) };
    } catch (error) {
      return { error, code: (error as NodeJS.ErrnoException).code };
    }
  };
  parentPort?.on("message", (work: Work) => parentPort?.postMessage(reply(work)));
  parentPort?.postMessage("ready");
}
