import { type Ranges, since, union, widen } from "../../base/time/ranges.ts";
import { pairsRows, pruneLeft } from "../join/analysis.ts";
import type { Analysis } from "../operator.ts";
import { narrowed } from "../table/analysis.ts";
import { versionTimesFor } from "../table/versions-sql.ts";
import { type LookupStep, withTable } from "./step.ts";

export const lookupAnalysis: Analysis<LookupStep> = {
  ...pairsRows,
  inputs: (step) => [step.left, step.table.input],
  withInputs: (step, replace) => ({
    ...step,
    left: replace(step.left),
    table: { ...step.table, input: replace(step.table.input) },
  }),
  timeOrigin: (step) => ({ inputs: [step.left] }),
  affectedTimes: (step, changed) =>
    union(
      changed.inInput(step.left),
      fromFirstOn(changed.inInput(step.table.input)),
      timesLookingUp(step, changed.history?.(tableNameOf(step)) ?? []),
    ),
  inputTimes: (step, output) => [output, versionTimesFor(step.table, output)],
  distortedTimes: (step, missing) =>
    union(missing.distortedIn(step.left), fromFirstOn(missing.affectedIn(step.table.input))),

  prune(step, uses, pruner) {
    const { left, partnerUses } = pruneLeft(step, step.table.columns, uses, pruner);
    return withTable(step, left, narrowed(step.table, partnerUses));
  },

  // Each shard has all of the table, so the left rows can be divided by any column.
  shard: (step, sharder) => sharder.byAnyColumn(step, step.leftKeys),
  shardByColumn(step, column, sharder) {
    const left = Object.hasOwn(step.left.columns, column) ? sharder.byColumn(step.left, column) : undefined;
    return left && { ...step, left };
  },
};

/** A version can be the one in force at any time from its own on. */
export function fromFirstOn([first]: Ranges): Ranges {
  return first ? since(first.from) : [];
}

/** The times of the left rows that may look the table up at some times. */
export function timesLookingUp({ lagMs = 0 }: LookupStep, times: Ranges): Ranges {
  return widen(times, 0, lagMs);
}

export function tableNameOf({ table }: LookupStep): string {
  return table.input.kind === "scan" ? table.input.stream.name : "";
}
