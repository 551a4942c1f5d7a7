import { type Ranges, since, union } from "../../base/time/ranges.ts";
import { wholeColumns } from "../common/analysis/column-uses.ts";
import { hasNoExpressions } from "../common/analysis/traits.ts";
import { project } from "../join/analysis.ts";
import type { Analysis } from "../operator.ts";
import { narrowed } from "../table/analysis.ts";
import { versionTimesFor } from "../table/versions-sql.ts";
import { type LookupStep, withTable } from "./step.ts";

export const lookupAnalysis: Analysis<LookupStep> = {
  ...hasNoExpressions,
  inputs: (step) => [step.left, step.table.input],
  withInputs: (step, replace) => ({
    ...step,
    left: replace(step.left),
    table: { ...step.table, input: replace(step.table.input) },
  }),
  isStateful: true,
  runsUserCode: false,
  checksItsInput: true,
  materialisesInput: () => true,
  timeOrigin: (step) => ({ inputs: [step.left] }),
  affectedTimes: (step, changed) =>
    union(
      changed.inInput(step.left),
      fromFirstOn(changed.inInput(step.table.input)),
      changed.history?.(tableNameOf(step)) ?? [],
    ),
  inputTimes: (step, output) => [output, versionTimesFor(step.table, output)],
  distortedTimes: (step, missing) =>
    union(missing.distortedIn(step.left), fromFirstOn(missing.affectedIn(step.table.input))),

  prune(step, uses, pruner) {
    const leftUses = uses.filter(([column]) => column !== step.name);
    const fields = uses
      .filter(([column]) => column === step.name)
      .flatMap(([, field]) => (field === undefined ? Object.keys(step.table.columns) : [field]));
    const left = project(step.left, [...leftUses, ...wholeColumns(step.leftKeys)], pruner);
    return withTable(step, left, narrowed(step.table, wholeColumns(fields)));
  },

  // Each shard has all of the table, so the left rows can be divided by any column.
  shard: (step, sharder) => sharder.byAnyColumn(step, step.leftKeys),
  shardByColumn(step, column, sharder) {
    const left = column === step.name ? undefined : sharder.byColumn(step.left, column);
    return left && { ...step, left };
  },
};

/** A version can be the one in force at any time from its own on. */
export function fromFirstOn([first]: Ranges): Ranges {
  return first ? since(first.from) : [];
}

export function tableNameOf({ table }: LookupStep): string {
  return table.input.kind === "scan" ? table.input.stream.name : "";
}
