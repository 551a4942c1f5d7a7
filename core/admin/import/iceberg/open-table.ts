import { resolve } from "node:path";
import { settleAll } from "../../../base/concurrency.ts";
import type { SqlTask } from "../../../storage/tasks/task.ts";
import { withFileName } from "../reading-errors.ts";
import { findMetadata } from "./find-metadata.ts";
import { type Lake, type Locate, locatorFor, missingFiles, normaliseLocation } from "./locations.ts";
import { encrypted, filesOf } from "./manifests.ts";
import { readMetadata, type TableMetadata } from "./metadata.ts";
import { planScan, type Scan } from "./plan-scan.ts";

/** The current snapshot of someone's Iceberg table. All of its files exist, and are of kinds that can be read. */
export interface InputTable {
  /** The name that the user knows it by. */
  readonly name: string;
  readonly metadataFile: string;
  readonly metadata: TableMetadata;
  readonly scan: Scan;
  readonly lake: Lake;
  readonly locate: Locate;
}

/** In S3, each is a request. */
const lookupsAtOnce = 16;

/** Gives undefined unless `name` is an Iceberg table's folder or metadata file. It reads no data file. */
export function openTable(task: SqlTask, lake: Lake, name: string): Promise<InputTable | undefined> {
  return withFileName(name, async () => {
    const given = normaliseLocation(name);
    const metadataFile = await findMetadata(task, lake, given.startsWith("s3://") ? given : resolve(given));
    if (metadataFile === undefined) return undefined;
    const metadata = await readMetadata(task, lake, metadataFile);
    const { snapshot } = metadata;
    if (snapshot?.["key-id"]) throw encrypted("its manifest list");
    const firstFile = snapshot?.["manifest-list"] ?? snapshot?.manifests?.[0] ?? metadataFile;
    const locate = locatorFor(metadataFile, metadata.location, firstFile);
    const scan = planScan(snapshot ? await filesOf({ task, lake, locate }, snapshot) : [], metadata.specs);
    const locations = [...scan.data, ...scan.positionDeletes].map(({ path }) => locate(path));
    await refuseMissing(task, lake, locations);
    return { name, metadataFile, metadata, scan, lake, locate };
  });
}

async function refuseMissing(task: SqlTask, lake: Lake, locations: readonly string[]): Promise<void> {
  const missing: string[] = [];
  for (let from = 0; from < locations.length; from += lookupsAtOnce) {
    task.signal?.throwIfAborted();
    const some = locations.slice(from, from + lookupsAtOnce);
    const exists = await settleAll(some.map((location) => lake.hasFile(location)));
    missing.push(...some.filter((_, at) => !exists[at]));
  }
  if (missing.length > 0) throw missingFiles(missing);
}
