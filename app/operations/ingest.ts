import { storeAt } from "../../connectors/s3/s3.ts";
import { ingest } from "../../core/admin/import/ingest.ts";
import type { InputFile } from "../../core/admin/import/read-file.ts";
import type { Store } from "../../core/ports/store.ts";
import type { Continuum } from "../continuum.ts";
import type { OpenProject } from "../open-project.ts";
import { inputFiles } from "./input-files.ts";

export function ingestion(project: OpenProject): Pick<Continuum, "ingest"> {
  return {
    // Never tried again: an append that reports failure may still have landed, and a pipe can be read once.
    ingest: (named, files, options = {}) =>
      project.work(options.signal, async (signal) => {
        const stream = project.stream(named);
        return project.runtime.tasks.run(signal, (task) =>
          withFiles(project.runtime.store, signal, typeof files === "string" ? [files] : files, (found) =>
            ingest(task, stream, found, options),
          ),
        );
      }),
  };
}

/** Buckets are reached with the settings of the project's store, if that is in S3. */
export async function withFiles<T>(
  store: Store,
  signal: AbortSignal | undefined,
  given: readonly string[],
  use: (files: InputFile[]) => Promise<T>,
): Promise<T> {
  const stores: Store[] = [];
  const bucketOf = async (bucket: string): Promise<Store> => {
    const opened = await storeAt(bucket, store);
    stores.push(opened);
    return opened;
  };
  try {
    return await use(await inputFiles(given, bucketOf, signal));
  } finally {
    for (const store of stores) await store.close();
  }
}
