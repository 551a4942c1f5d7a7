import type { DataType, Schema } from "../../base/schema/data-type.ts";
import type { JobPlan } from "../../operators/common/evaluation/evaluation.ts";
import { rowMarks } from "../../sql/changes.ts";
import { quote, type Relation } from "../../sql/text.ts";
import type { ResultTable } from "../../storage/results/read-results.ts";

const flag: DataType = { kind: "boolean", nullable: false };

/** Why today's answer differs from a sealed row. */
export const adjustmentCauses = ["records", "code", "erasure"] as const;
export type AdjustmentCause = (typeof adjustmentCauses)[number];

/** The column that says whether this is one of the causes of a row's difference. */
export function causeColumn(cause: AdjustmentCause): string {
  return `_by_${cause}`;
}

/** Makes the `_cause` of some rows into those columns. */
export function causeFlags(rows: Relation): Relation {
  const flags = adjustmentCauses.map((cause) => `_cause = ${quote(cause)} AS ${causeColumn(cause)}`);
  return `(SELECT ${[...rowMarks, ...flags]} FROM ${rows})`;
}

const adjustedMarks: Schema = {
  _removed: flag,
  ...Object.fromEntries(adjustmentCauses.map((cause) => [causeColumn(cause), flag])),
};

/**
 * Today's answer, where it differs from the sealed rows. Each row has the time and the id of the row that it stands for.
 * One that today's answer lacks is `_removed`, and has its sealed values.
 */
export function adjustedTable(job: JobPlan): ResultTable {
  return { job: job.name, name: "adjusted", columns: { ...job.plan.columns, ...adjustedMarks } };
}
