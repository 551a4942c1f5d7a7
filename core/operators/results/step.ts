import type { JobPlan } from "../common/evaluation/evaluation.ts";
import type { StepBase } from "../common/step-shapes.ts";

/** The stored rows of another job. Only that job's name is part of the reader's version. */
export interface ResultsStep extends StepBase {
  readonly kind: "results";
  readonly job: JobPlan;
}

export function resultsStep(job: JobPlan): ResultsStep {
  return { kind: "results", job, columns: job.plan.columns };
}
