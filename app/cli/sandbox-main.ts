import { statSync } from "node:fs";
import { nodeHost } from "../../connectors/node-host/node-host.ts";
import type { Resource } from "../../core/base/budget.ts";
import { assert, ContinuumError, messageOf } from "../../core/base/errors.ts";
import { limits } from "../../core/base/limits.ts";
import { OverBudgetError } from "../../core/serving/budget/budget.ts";
import { DuckDbSandbox, type PlannedQuery, resultPath } from "../../core/serving/sql/sandbox.ts";
import { SqlError } from "../../core/serving/sql/statement.ts";
import type { BudgetedOptions, SandboxReply, SandboxRequest } from "../sandbox-process.ts";

// The program of the child process that runs one request's SQL. It connects to nothing. DuckDB works on other threads, so
// this one is free to hold it to the budget.

const watchEveryMs = 10;
/** How far the process may grow, as a multiple of the memory that DuckDB is told it has. It doesn't count all that it uses. */
const growthFactor = 1.5;
/** Parquet's own layout can make a file larger than the reply would be, but not by this many times. */
const resultFileFactor = 8;

const startBytes = process.memoryUsage.rss();
let opened: { readonly sandbox: DuckDbSandbox; readonly options: BudgetedOptions } | undefined;
let spentMs = 0;

/** An ordinary exit would wait for DuckDB's statement. */
function die(): void {
  process.kill(process.pid, "SIGKILL");
}

process.once("disconnect", die);
process.on("message", async (request: SandboxRequest) => {
  process.send?.(await answer(request).then((done) => ({ done }), failure));
});

async function answer(request: SandboxRequest): Promise<PlannedQuery | undefined> {
  if ("plan" in request) {
    const { options } = request;
    const open = (): Promise<DuckDbSandbox> => DuckDbSandbox.open(options, (statement) => statement());
    const sandbox = await (nodeHost.backgroundThreads?.adopt(open) ?? open());
    await nodeHost.backgroundThreads?.lowerPriority();
    opened = { sandbox, options };
    return watched(options, () => sandbox.plan(...request.plan));
  }
  assert(opened, "a query is planned before it is run");
  const { sandbox, options } = opened;
  await watched(options, () => sandbox.run(...request.run));
  return undefined;
}

/** Does some work, and ends the process as soon as it is past a limit. */
async function watched<T>({ budget, folder }: BudgetedOptions, work: () => Promise<T>): Promise<T> {
  const began = performance.now();
  const limitPassed = (): Resource | "reply" | undefined => {
    if (spentMs + performance.now() - began >= budget.timeMs) return "time";
    if (process.memoryUsage.rss() - startBytes > budget.memoryBytes * growthFactor) return "memory";
    const resultBytes = statSync(resultPath(folder), { throwIfNoEntry: false })?.size ?? 0;
    return resultBytes > limits.pageBytesMax * resultFileFactor ? "reply" : undefined;
  };
  const check = (): void => {
    const over = limitPassed();
    if (over) process.send?.({ over } satisfies SandboxReply, die);
  };
  const watch = setInterval(check, watchEveryMs);
  try {
    return await work();
  } finally {
    clearInterval(watch);
    // The work can end past a limit between two looks.
    check();
    spentMs += performance.now() - began;
  }
}

function failure(error: unknown): SandboxReply {
  if (error instanceof OverBudgetError) return { over: error.resource };
  if (!(error instanceof ContinuumError))
    return { kind: "bug", problem: messageOf(error), remedy: "Please report this." };
  const { kind, problem, remedy } = error;
  return { kind, problem, remedy, ...(error instanceof SqlError && { sql: { place: error.place } }) };
}
