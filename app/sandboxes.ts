import { mkdirSync } from "node:fs";
import { Mutex } from "async-mutex";
import { unlessAborted } from "../core/base/unless-aborted.ts";
import type { StreamSpec } from "../core/plan/stream-spec.ts";
import { BorrowedRecords } from "../core/serving/budget/borrowed-records.ts";
import type { SandboxContext } from "../core/serving/sql/answer-sql.ts";
import { DuckDbSandbox, type Sandbox } from "../core/serving/sql/sandbox.ts";
import type { FreshRecords } from "../core/storage/source/fresh-records.ts";
import type { ScanTask } from "../core/storage/tasks/task.ts";
import type { OpenRuntime } from "./open-runtime.ts";
import { SandboxProcess } from "./sandbox-process.ts";

/** Lends the sandboxes that users' SQL runs in. Each has memory of its own, so only one of each kind is open at a time. */
export class Sandboxes {
  readonly #runtime: Pick<OpenRuntime, "database" | "tasks">;
  readonly #ownTurns = new Mutex();
  readonly #requestTurns = new Mutex();

  constructor(runtime: Pick<OpenRuntime, "database" | "tasks">) {
    this.#runtime = runtime;
  }

  /** A request's task gets a process that is held to its budget. Any other gets a DuckDB in this process. */
  async use<T>(task: ScanTask, work: (context: SandboxContext) => Promise<T>): Promise<T> {
    const turn = (task.budget ? this.#requestTurns : this.#ownTurns).acquire();
    try {
      await unlessAborted(turn, task.signal);
      const folder = task.newPath("sql");
      mkdirSync(folder);
      const sandbox = await this.#open(task, folder);
      return await work({ sandbox, folder, freshOf: (stream) => this.#freshOf(task, stream) }).finally(() =>
        sandbox.close(),
      );
    } finally {
      void turn.then((release) => release());
    }
  }

  async #open({ sql, budget, memory, signal }: ScanTask, folder: string): Promise<Sandbox> {
    const [[threads = 1] = []] = await sql.numbers("SELECT current_setting('threads')");
    if (budget) return new SandboxProcess({ folder, threads, memoryBytes: budget.memoryBytes, budget }, signal);
    const options = { folder, threads, memoryBytes: memory.queryBytes, budget };
    return DuckDbSandbox.open(options, (statement) => this.#runtime.database.inTurn(statement), signal);
  }

  /** A request's task has its records in scratch files already. */
  #freshOf(task: ScanTask, stream: StreamSpec): FreshRecords {
    if (task.budget) return task.freshOf(stream);
    return new BorrowedRecords(stream, this.#runtime.tasks, { inTurn: (copy) => copy() });
  }
}
