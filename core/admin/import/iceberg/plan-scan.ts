import { invalid } from "../../../base/errors.ts";
import { type ContentFile, encrypted } from "./manifests.ts";
import type { TableMetadata } from "./metadata.ts";

/** The files that a snapshot's rows are read from. */
export interface Scan {
  /** Oldest first. */
  readonly data: readonly ContentFile[];
  readonly positionDeletes: readonly ContentFile[];
}

const rewriteRemedy =
  "Apply them to its data files first, as Spark's rewrite_data_files does with the option rewrite-all, or export its current rows as plain Parquet.";

/** Refuses a snapshot whose rows can't be worked out. A delete file that no longer applies to anything is ignored. */
export function planScan(files: readonly ContentFile[], specs: TableMetadata["specs"]): Scan {
  const data = files.filter(({ content }) => content === "data").sort((a, b) => Number(a.sequence - b.sequence));
  const mayApply = deleteFilter(data, specs);
  const deletes = files.filter((file) => file.content !== "data" && mayApply(file));
  for (const file of [...deletes, ...data]) refuseUnsupported(file);
  return { data, positionDeletes: deletes };
}

/** `data` is oldest first. */
function deleteFilter(data: readonly ContentFile[], specs: TableMetadata["specs"]): (file: ContentFile) => boolean {
  const byPath = new Map(data.map((file) => [file.path, file]));
  const oldestByPartition = new Map(data.toReversed().map((file) => [partitionKey(file), file]));
  return (file) => {
    if (file.content === "position deletes") {
      const oldest = file.referencedPath === undefined ? data[0] : byPath.get(file.referencedPath);
      return oldest !== undefined && oldest.sequence <= file.sequence;
    }
    const isPartitioned = specs.get(file.specId)?.some(({ transform }) => transform !== "void");
    const oldest = isPartitioned ? oldestByPartition.get(partitionKey(file)) : data[0];
    // Unlike a position delete, an equality delete spares the data of its own commit.
    return oldest !== undefined && oldest.sequence < file.sequence;
  };
}

/**
 * A value must give the same key before and after its type is promoted. Bytes may be a decimal that has been widened,
 * so they are left out, and such partitions count as one.
 */
function partitionKey({ specId, partition }: ContentFile): string {
  return JSON.stringify([specId, ...partition.map((value) => (Buffer.isBuffer(value) ? "" : String(value)))]);
}

function refuseUnsupported({ content, format, path, isEncrypted }: ContentFile): void {
  if (isEncrypted) throw encrypted(path);
  if (content === "equality deletes")
    throw invalid(`It has equality deletes, which can't be applied, in ${path}.`, rewriteRemedy);
  if (format === "PUFFIN") throw invalid(`It has deletion vectors, which can't be applied, in ${path}.`, rewriteRemedy);
  if (format === "PARQUET") return;
  throw invalid(
    `It has ${content} in the format ${format}, in ${path}, and only Parquet can be read.`,
    "Set its write.format.default to parquet and rewrite its data files, or export its current rows as plain Parquet.",
  );
}
