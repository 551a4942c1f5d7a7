import type { ColumnsRead, ScanTask, WriteTask } from "./task.ts";

/** The same task, except that its scans fetch and check only some columns. */
export function narrowedTask(task: ScanTask & WriteTask, columnsRead: ColumnsRead): ScanTask & WriteTask {
  const { sql, signal, budget, pages, memory, clock, logger } = task;
  return {
    ...{ sql, signal, budget, pages, memory, clock, logger, columnsRead },
    newId: () => task.newId(),
    newPath: (extension) => task.newPath(extension),
    scoped: (work) => task.scoped(work),
    defer: (cleanup) => task.defer(cleanup),
    checkBudget: (files) => task.checkBudget(files),
    localPaths: (files) => task.localPaths(files),
    locate: (file) => task.locate(file),
    logOf: (stream) => task.logOf(stream),
    freshOf: (stream) => task.freshOf(stream),
    erasedOf: (stream) => task.erasedOf(stream),
    upload: (files) => task.upload(files),
    storeFile: (path, folder) => task.storeFile(path, folder),
  };
}
