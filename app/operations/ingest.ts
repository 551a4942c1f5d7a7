import { storeAt } from "../../connectors/s3/s3.ts";
import { ingest } from "../../core/admin/import/ingest.ts";
import type { InputFile } from "../../core/admin/import/read-file.ts";
import type { Store } from "../../core/ports/store.ts";
import { Task } from "../../core/storage/task.ts";
import type { Continuum } from "../continuum.ts";
import type { OpenProject } from "../open-project.ts";
import { inputFiles } from "./input-files.ts";

export function ingestion(project: OpenProject): Pick<Continuum, "ingest"> {
  return {
    // Never tried again: an append that reports failure may still have landed, and a pipe can be read once.
    ingest: (named, files, options = {}) =>
      project.work(options.signal, async (signal) => {
        const stream = project.stream(named);
        return Task.run(project.runtime, signal, (task) =>
          withFiles(task, typeof files === "string" ? [files] : files, (found) => ingest(task, stream, found, options)),
        );
      }),
  };
}

/** Buckets are reached with the settings of the project's store, if that is in S3. */
export async function withFiles<T>(
  task: Task,
  given: readonly string[],
  use: (files: InputFile[]) => Promise<T>,
): Promise<T> {
  const stores: Store[] = [];
  const bucketOf = async (bucket: string): Promise<Store> => {
    const store = await storeAt(bucket, task.runtime.store);
    stores.push(store);
    return store;
  };
  try {
    return await use(await inputFiles(given, bucketOf, task.signal));
  } finally {
    for (const store of stores) await store.close();
  }
}
