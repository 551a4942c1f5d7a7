import type { JobPlan } from "../../operators/common/evaluation/evaluation.ts";
import { rejectColumns } from "../../operators/common/evaluation/rejects.ts";
import type { ResultTable } from "../../storage/results/read-results.ts";

export function rowsTable(job: JobPlan): ResultTable {
  return { job: job.name, name: "rows", columns: job.plan.columns };
}

export function rejectsTable(job: JobPlan): ResultTable {
  return { job: job.name, name: "rejects", columns: rejectColumns };
}

/**
 * The rejects of steps that come before a `process` step. They have a table of their own, since those steps run only
 * during a replay.
 */
export function earlyRejectsTable(job: JobPlan): ResultTable {
  return { job: job.name, name: "calls-rejects", columns: rejectColumns };
}
