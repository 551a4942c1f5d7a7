import { Semaphore } from "async-mutex";
import type { Budget } from "../../base/budget.ts";
import type { InlineFile, StoredFile } from "../../catalog/entries.ts";
import { isStored } from "../../catalog/objects.ts";
import type { DownloadLimits } from "../../storage/tasks/task-runner.ts";
import { formatSize, OverBudgetError, subjectOf } from "./budget.ts";

/** The files that one task may have in use, as a multiple of the `disk` budget. Most are usually in the cache already. */
const readDiskFactor = 4;
/** How many of the process's transfers it may use, so that a job's download never queues behind a whole archive. */
const downloadsAtOnce = 2;

/** Bounds what work under a budget takes from the store. A file in use stays on the local disk, however full the cache. */
export class BudgetedDownloads implements DownloadLimits {
  readonly #budget: Budget;
  readonly #semaphore = new Semaphore(downloadsAtOnce);

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  /** Throws if a task's files are too large together. Call it with all of them, before any new one is fetched. */
  check(files: readonly (StoredFile | InlineFile)[]): void {
    const sizes = new Map(files.map(({ hash, bytes }) => [hash, bytes]));
    const bytes = [...sizes.values()].reduce((sum, each) => sum + each, 0);
    const bytesMax = this.#budget.diskBytes * readDiskFactor;
    if (bytes <= bytesMax) return;
    const problem = `${subjectOf(this.#budget)} would read ${formatSize(bytes)} of files, and its budget allows ${formatSize(bytesMax)}.`;
    throw new OverBudgetError(this.#budget, "disk", problem);
  }

  inTurn(file: StoredFile | InlineFile, fetch: () => Promise<string>): Promise<string> {
    return isStored(file) ? this.#semaphore.runExclusive(fetch) : fetch();
  }
}
