import { join } from "node:path";
import type { Budget } from "../../base/budget.ts";
import { LiveTurns } from "../../scheduler/live-turns.ts";
import type { Database } from "../../sql/database.ts";
import type { Runtime } from "../../storage/runtime.ts";
import { BorrowedRecords } from "./borrowed-records.ts";
import { BudgetedDatabase } from "./budgeted-database.ts";
import { BudgetedDownloads } from "./budgeted-downloads.ts";

export interface BudgetedRuntime extends Runtime {
  readonly budget: Budget;
  readonly database: BudgetedDatabase;
}

/** The same project, for tasks that must stay within a budget. Close its `database` before the project. */
export function budgetedRuntime(jobs: Runtime & { readonly database: Database }, budget: Budget): BudgetedRuntime {
  const database = new BudgetedDatabase(jobs.database, budget, join(jobs.files.work, `spill-${budget.name}`));
  return {
    ...jobs,
    budget,
    database,
    downloads: new BudgetedDownloads(budget),
    liveTurns: new LiveTurns(jobs.clock),
    freshOf: (stream) => new BorrowedRecords(stream, jobs, database),
  };
}
