import { Mutex } from "async-mutex";
import type { Budget } from "../../base/budget.ts";
import { messageOf } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { Database } from "../../sql/database.ts";
import { explain } from "../../sql/explain-error.ts";
import type { Session, SessionPolicy } from "../../sql/session.ts";
import { exhausted, resourceUsedUp } from "./budget.ts";

/** DuckDB forgets an interrupt that comes before a statement has begun, so it is sent again this often. */
const interruptEveryMs = 50;

/**
 * A DuckDB apart from the one that jobs use, with a budget's memory and disk. It is opened on first use.
 * It runs one statement at a time, so it takes at most one of the process's query slots.
 */
export class BudgetedDatabase {
  readonly #jobs: Database;
  readonly #budget: Budget;
  readonly #spillDirectory: string;
  readonly #mutex = new Mutex();
  #opening: Promise<Database> | undefined;

  constructor(jobs: Database, budget: Budget, spillDirectory: string) {
    this.#jobs = jobs;
    this.#budget = budget;
    this.#spillDirectory = spillDirectory;
  }

  /** Opens a session whose statements share the budget's time. Time spent in the queue doesn't count. */
  async connect(signal?: AbortSignal): Promise<Session> {
    this.#opening ??= this.#open().catch((error: unknown) => {
      this.#opening = undefined;
      throw error;
    });
    const database = await this.#opening;
    const timed = timeLimit(this.#budget);
    return database.connect(signal, {
      run: (statement, interrupt) => this.inTurn(() => this.#jobs.inTurn(() => timed(statement, interrupt))),
      explain: (cause) => this.#explain(cause),
    });
  }

  /** Does `work` while this database runs no statement. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.#mutex.runExclusive(work);
  }

  async close(): Promise<void> {
    (await this.#opening?.catch(() => undefined))?.close();
  }

  /** It has half as many threads as jobs have, if its memory allows that many. */
  async #open(): Promise<Database> {
    const { memoryBytes, diskBytes } = this.#budget;
    const sql = await this.#jobs.connect();
    const [[jobThreads = 1] = []] = await sql.numbers("SELECT current_setting('threads')").finally(() => sql.close());
    const threads = Math.max(Math.floor(Math.min(jobThreads / 2, memoryBytes / limits.threadBytes)), 1);
    return Database.open({ memoryBytes, threads, spillDirectory: this.#spillDirectory, spillBytesMax: diskBytes });
  }

  #explain(cause: unknown): Error {
    const resource = resourceUsedUp(messageOf(cause));
    return resource ? exhausted(this.#budget, resource, cause) : explain(cause);
  }
}

/** Runs one session's statements, and interrupts the one during which their time runs out. */
function timeLimit(budget: Budget): SessionPolicy["run"] {
  let spentMs = 0;
  return async (statement, interrupt) => {
    const began = performance.now();
    let wasInterrupted = false;
    const watch = setInterval(() => {
      if (spentMs + performance.now() - began < budget.timeMs) return;
      wasInterrupted = true;
      interrupt();
    }, interruptEveryMs);
    try {
      const result = await statement();
      // A statement can end past the limit between two looks at the clock.
      if (spentMs + performance.now() - began >= budget.timeMs) throw exhausted(budget, "time");
      return result;
    } catch (error) {
      throw wasInterrupted ? exhausted(budget, "time") : error;
    } finally {
      clearInterval(watch);
      spentMs += performance.now() - began;
    }
  };
}
