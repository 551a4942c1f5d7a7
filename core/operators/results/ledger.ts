import type { Schema } from "../../base/schema/data-type.ts";
import type { ResultTable } from "../../storage/results/read-results.ts";
import type { JobPlan } from "../common/evaluation/evaluation.ts";

const lineMarks: Schema = {
  /** It is -1 for a line that takes a row back, and 1 for one that gives it anew. */
  _sign: { kind: "int", nullable: false },
  _cause: { kind: "string", nullable: false },
  /** It rises from each line of a row to that row's next. */
  _sequence: { kind: "int", nullable: false },
  /** The `_time` and `_id` of the row that the line adjusts. */
  _row_time: { kind: "bigint", nullable: false },
  _row_id: { kind: "string", nullable: false },
};

/** The lines that other jobs read. An erasure is no refund, and its lines would carry the erased values into the next period. */
export const isForReaders = "_cause IN ('records', 'code')";

/**
 * A job's ledger, which has a line for each step from a sealed row to today's answer. A line's time is the first that
 * was not sealed when it was booked. So it falls in exactly one period, and stays there.
 */
export function ledgerTable(job: JobPlan): ResultTable {
  return { job: job.name, name: "adjustments", columns: { ...job.plan.columns, ...lineMarks } };
}
