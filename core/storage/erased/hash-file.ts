import { assert, invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import type { ErasedValues, WrittenValues } from "../../catalog/stream/erased-values.ts";
import { quote, type Relation } from "../../sql/text.ts";
import type { WriteTask } from "../tasks/task.ts";

/** Where in the store the files of hashes are, each in a folder with its stream's name. */
export const hashFolder = "erased/";

/** What a file of hashes says of itself, under the key `continuum`: enough for a restore whose backup is older. */
export interface HashFooter extends Pick<ErasedValues, "rules" | "sealed"> {
  readonly format: number;
  /** Covers the event times of the records that were known to have its values when it was written. */
  readonly times: Ranges;
}

export const hashFormat = 1;

/** Writes and uploads a relation's distinct `hash`es. They count for nothing until `rememberValues` commits. */
export async function writeHashes(
  task: WriteTask,
  stream: string,
  hashes: Relation,
  { rules, sealed, times }: Omit<HashFooter, "format">,
): Promise<WrittenValues> {
  const path = task.newPath();
  const footer: HashFooter = { format: hashFormat, rules, sealed, times };
  const [[count = 0] = []] = await task.sql.numbers(`COPY (SELECT DISTINCT hash FROM ${hashes}) TO ${quote(path)}
    (FORMAT parquet, COMPRESSION zstd, KV_METADATA {continuum: ${quote(JSON.stringify(footer))}})`);
  if (count > limits.erasedValuesMax) {
    throw invalid(
      `Stream "${stream}" would have ${count} erased values, and the limit is ${limits.erasedValuesMax}.`,
      'Erase by a column that has fewer values, or let "archive.keep" drop the records. Nothing was changed.',
    );
  }
  const [file] = await task.upload([{ path, folder: hashFolder + stream, ending: ".parquet", cached: true }]);
  assert(file, "an upload gives its file");
  return { rules, sealed, file, hashes: count };
}
