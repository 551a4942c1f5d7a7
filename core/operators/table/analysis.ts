import { allTime, type Ranges } from "../../base/time/ranges.ts";
import { type ColumnUse, usedOnly, usesOf, wholeColumns } from "../common/analysis/column-uses.ts";
import { hasNoExpressions, hasOneInput } from "../common/analysis/traits.ts";
import type { Analysis } from "../operator.ts";
import type { TableStep } from "./step.ts";

const allOrNone = (times: Ranges): Ranges => (times.length > 0 ? [allTime] : []);

export const tableAnalysis: Analysis<TableStep> = {
  ...hasOneInput,
  ...hasNoExpressions,
  isStateful: true,
  runsUserCode: false,
  checksItsInput: false,
  materialisesInput: () => true,
  timeOrigin: (step) => ({ inputs: [step.input] }),
  // A version replaces its key's row, whenever that is from.
  affectedTimes: (step, changed) => allOrNone(changed.inInput(step.input)),
  inputTimes: (_step, output) => [allOrNone(output)],
  distortedTimes: (step, missing) => missing.affectedIn(step),
  prune: narrowed,
  // A truncate has no key, and would have to go to every shard.
  shard: () => undefined,
  shardByColumn: () => undefined,
};

/** A table with only its key and the columns that are used, so that its state keeps no others. */
export function narrowed(step: TableStep, uses: readonly ColumnUse[]): TableStep {
  // `deleted` may read a column that a change left as it was, whose value is then in an earlier version.
  const forDeleted = step.isCaptured && step.deleted ? usesOf(step.deleted) : [];
  return { ...step, columns: usedOnly(step.columns, [...uses, ...wholeColumns(step.keys), ...forDeleted]) };
}
