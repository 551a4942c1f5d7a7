import type { Schema } from "../../base/schema/data-type.ts";
import type { JobPlan } from "../common/evaluation/evaluation.ts";
import type { StepBase } from "../common/step-shapes.ts";

/** The stored rows of another job. Only that job's name is part of the reader's version. */
export interface ResultsStep extends StepBase {
  readonly kind: "results";
  readonly job: JobPlan;
  /** Set if it reads the adjustments to that job's sealed rows instead. */
  readonly adjustments?: true;
}

export function resultsStep(job: JobPlan): ResultsStep {
  return { kind: "results", job, columns: job.plan.columns };
}

export function adjustmentsStep(job: JobPlan): ResultsStep {
  const added: Schema = { sign: { kind: "int", nullable: false }, cause: { kind: "string", nullable: false } };
  // SQL doesn't tell names apart by their case.
  const kept = Object.entries(job.plan.columns).filter(([name]) => !Object.hasOwn(added, name.toLowerCase()));
  return { kind: "results", job, adjustments: true, columns: { ...Object.fromEntries(kept), ...added } };
}
