import { type ChildProcess, fork } from "node:child_process";
import { join } from "node:path";
import type { Budget, Resource } from "../core/base/budget.ts";
import { ContinuumError, type ErrorKind, messageOf } from "../core/base/errors.ts";
import { exhausted } from "../core/serving/budget/budget.ts";
import { ReplyTooLargeError } from "../core/serving/budget/reply-size.ts";
import type { PlannedQuery, Sandbox, SandboxOptions, SqlTable } from "../core/serving/sql/sandbox.ts";
import { SqlError, type SqlPlace } from "../core/serving/sql/statement.ts";
import type { Relation } from "../core/sql/text.ts";
import { packageRoot } from "./own-package.ts";

export type BudgetedOptions = SandboxOptions & { readonly budget: Budget };

export type SandboxRequest =
  | { readonly options: BudgetedOptions; readonly plan: Parameters<Sandbox["plan"]> }
  | { readonly run: Parameters<Sandbox["run"]> };

export type SandboxReply =
  | { readonly done: PlannedQuery | undefined }
  | { readonly over: Resource | "reply" }
  | {
      readonly kind: ErrorKind;
      readonly problem: string;
      readonly remedy: string;
      /** Set for a `SqlError`. */
      readonly sql?: { readonly place: SqlPlace | undefined };
    };

/**
 * A sandbox in a child process, for a request. DuckDB doesn't count the memory of one large value, as from `repeat`, and
 * can't be interrupted inside one call of a function. Only ending the process bounds those. It also has its own pool of
 * threads, and if DuckDB crashes, it takes no live work with it.
 */
export class SandboxProcess implements Sandbox {
  readonly #options: BudgetedOptions;
  readonly #signal: AbortSignal | undefined;
  readonly #child: ChildProcess;
  /** Says how it ended. */
  readonly #ended: Promise<string>;

  constructor(options: BudgetedOptions, signal: AbortSignal | undefined) {
    this.#options = options;
    this.#signal = signal;
    this.#child = fork(join(packageRoot(), "dist/app/cli/sandbox-main.js"), {
      execArgv: [],
      serialization: "advanced",
      stdio: ["ignore", "ignore", 2, "ipc"],
      signal,
      killSignal: "SIGKILL",
    });
    this.#ended = new Promise((resolve) => {
      this.#child.on("close", (code, killedBy) => resolve(`ended with ${killedBy ?? `status ${code}`}`));
      this.#child.on("error", (error) => this.#child.pid === undefined && resolve(`didn't start: ${messageOf(error)}`));
    });
  }

  async plan(text: string, tables: readonly SqlTable[]): Promise<PlannedQuery> {
    return (await this.#ask({ options: this.#options, plan: [text, tables] })) as PlannedQuery;
  }

  async run(rows: readonly Relation[], limit: number | undefined): Promise<void> {
    await this.#ask({ run: [rows, limit] });
  }

  /** It ends only once the child has, so that nothing writes in the folder afterwards. */
  async close(): Promise<void> {
    this.#child.kill("SIGKILL");
    await this.#ended;
  }

  async #ask(request: SandboxRequest): Promise<PlannedQuery | undefined> {
    const replied = new Promise<SandboxReply>((resolve) => this.#child.once("message", resolve));
    if (this.#child.connected) this.#child.send(request);
    const reply = await Promise.race([replied, this.#ended]);
    this.#signal?.throwIfAborted();
    if (typeof reply === "string")
      throw new ContinuumError("bug", { problem: `The query's process ${reply}.`, remedy: "See the server's log." });
    if ("done" in reply) return reply.done;
    if ("over" in reply)
      throw reply.over === "reply" ? new ReplyTooLargeError() : exhausted(this.#options.budget, reply.over);
    throw reply.sql
      ? new SqlError(reply.problem, reply.remedy, reply.sql.place)
      : new ContinuumError(reply.kind, reply);
  }
}
