import { copyFile, link } from "node:fs/promises";
import { join } from "node:path";
import { settleAll } from "../../base/concurrency.ts";
import type { ScanTask } from "../../storage/tasks/task.ts";

/**
 * A task whose local copies and scratch files are all in a sandbox's folder, so that the sandbox can run its scans. For
 * that, `freshOf` must give records in a scratch file, and not in a table.
 */
export function sandboxTask(task: ScanTask, folder: string, freshOf: ScanTask["freshOf"]): ScanTask {
  let paths = 0;
  const newPath = (extension = "parquet"): string => join(folder, `${++paths}.${extension}`);
  const linked = async (path: string): Promise<string> => {
    const inFolder = newPath();
    // Some disks have no hard links.
    await link(path, inFolder).catch(() => copyFile(path, inFolder));
    return inFolder;
  };
  const { sql, signal, budget, pages, memory, clock, logger } = task;
  return {
    ...{ sql, signal, budget, pages, memory, clock, logger, newPath, freshOf },
    localPaths: async (files) => settleAll((await task.localPaths(files)).map(linked)),
    scoped: (work) => task.scoped(work),
    defer: (cleanup) => task.defer(cleanup),
    checkBudget: (files) => task.checkBudget(files),
    locate: (file) => task.locate(file),
    logOf: (stream) => task.logOf(stream),
    erasedOf: (stream) => task.erasedOf(stream),
  };
}
