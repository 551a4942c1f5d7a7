import { join } from "node:path";
import type { Budget } from "../../base/budget.ts";

import type { Database } from "../../sql/database.ts";
import type { FileCache } from "../../storage/cache/file-cache.ts";
import type { TaskRunner } from "../../storage/tasks/task-runner.ts";
import { BorrowedRecords } from "./borrowed-records.ts";
import { BudgetedDatabase } from "./budgeted-database.ts";
import { BudgetedDownloads } from "./budgeted-downloads.ts";

/** The resources that views or requests use in place of the jobs' own. */
export interface Budgeted {
  readonly budget: Budget;
  readonly database: BudgetedDatabase;
  readonly tasks: TaskRunner;
}

interface JobResources {
  readonly database: Database;
  readonly tasks: TaskRunner;
  readonly files: FileCache;
}

/** Sets up a separate DuckDB and task runner for a budget. Close its `database` before the jobs' one. */
export function withinBudget(jobs: JobResources, budget: Budget): Budgeted {
  const database = new BudgetedDatabase(jobs.database, budget, join(jobs.files.work, `spill-${budget.name}`));
  const tasks = jobs.tasks.with({
    budget,
    database,
    downloads: new BudgetedDownloads(budget),
    freshOf: (stream) => new BorrowedRecords(stream, jobs.tasks, database),
  });
  return { budget, database, tasks };
}
