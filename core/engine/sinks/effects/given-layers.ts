import { allTime } from "../../../base/time/ranges.ts";
import type { Layer } from "../../../catalog/entries.ts";
import type { Relation } from "../../../sql/text.ts";
import type { ResultTable } from "../../../storage/results/read-results.ts";
import { storeLayer, writeResults } from "../../../storage/results/write-results.ts";
import type { WriteTask } from "../../../storage/tasks/task.ts";

/** Stores rows of an effect's table as a patch, which replaces those of patches with a lower `order`. None if it is empty. */
export async function storeGivenPatch(
  task: WriteTask,
  table: ResultTable,
  rows: Relation,
  order: number,
): Promise<Layer | undefined> {
  const patch = `(SELECT *, false AS _deleted, ${order}::BIGINT AS _order FROM ${rows})`;
  const written = await writeResults(task, table.columns, patch, "patch");
  return written && storeLayer(task, table, written, "patch", [allTime]);
}
