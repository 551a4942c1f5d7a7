import type { JobPlan } from "../../operators/common/evaluation/evaluation.ts";
import { rejectColumns } from "../../operators/common/evaluation/rejects.ts";
import type { ResultTable } from "../../storage/results/read-results.ts";

export function rowsTable(job: JobPlan): ResultTable {
  return { job: job.name, name: "rows", columns: job.plan.columns };
}

export function rejectsTable(job: JobPlan): ResultTable {
  return { job: job.name, name: "rejects", columns: rejectColumns };
}

/** Steps that throw on the way to a `process` step are seen only while it replays, so their rejects have their own table. */
export function earlyRejectsTable(job: JobPlan): ResultTable {
  return { job: job.name, name: "calls-rejects", columns: rejectColumns };
}
