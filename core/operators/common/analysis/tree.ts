import { remembered } from "../../../base/remembered.ts";
import { resultsSource } from "../../../catalog/job/result-changes.ts";
import type { StreamSpec } from "../../../plan/stream-spec.ts";
import { analysisOf } from "../../analyse.ts";
import type { ProcessStep } from "../../process/step.ts";
import type { Step } from "../../step.ts";
import type { JobPlan } from "../evaluation/evaluation.ts";

export function inputsOf(step: Step): readonly Step[] {
  return analysisOf(step).inputs(step);
}

/** A copy of a step with each input replaced. */
export function withInputs(step: Step, replace: (input: Step) => Step): Step {
  return analysisOf(step).withInputs(step, replace);
}

/** Every step of a plan once, with inputs before the steps that read them. */
export const stepsOf = remembered((plan: Step): readonly Step[] => [
  ...new Set([...inputsOf(plan).flatMap((input) => stepsOf(input)), plan]),
]);

export const streamsOf = remembered((plan: Step): readonly StreamSpec[] => [
  ...new Set(stepsOf(plan).flatMap((step) => (step.kind === "scan" ? [step.stream] : []))),
]);

/** The jobs whose results a plan reads. */
export const upstreamJobsOf = remembered((plan: Step): readonly JobPlan[] =>
  withOneOfEachName(stepsOf(plan).flatMap((step) => (step.kind === "results" ? [step.job] : []))),
);

/** Whether a plan reads the adjustments to a job's sealed rows. */
export function readsAdjustmentsOf(plan: Step, job: string): boolean {
  return stepsOf(plan).some((step) => step.kind === "results" && step.adjustments && step.job.name === job);
}

/** The jobs whose results a plan reads, the jobs that they read, and so on. Each comes after the jobs that it reads. */
export const allUpstreamJobsOf = remembered((plan: Step): readonly JobPlan[] =>
  withOneOfEachName(upstreamJobsOf(plan).flatMap((job) => [...allUpstreamJobsOf(job.plan), job])),
);

function withOneOfEachName(jobs: readonly JobPlan[]): JobPlan[] {
  return [...new Map(jobs.map((job) => [job.name, job])).values()];
}

/** The streams that a plan reads, by itself or through other jobs. */
export const allStreamsOf = remembered((plan: Step): readonly StreamSpec[] => [
  ...new Set([plan, ...allUpstreamJobsOf(plan).map((job) => job.plan)].flatMap((each) => streamsOf(each))),
]);

/** The name of the source that a step reads, if it reads no other step. */
export function sourceOf(step: Step): string | undefined {
  if (step.kind === "scan") return step.stream.name;
  return step.kind === "results" ? resultsSource(step.job.name) : undefined;
}

/** The names of a plan's sources: its streams, and the results of the jobs that it reads. */
export const sourcesOf = remembered((plan: Step): readonly string[] => [
  ...new Set(stepsOf(plan).flatMap((step) => sourceOf(step) ?? [])),
]);

/** Whether a plan has steps on a table's current rows, and not only lookups in it. */
export function readsCurrentRowsOf(plan: Step, table: string): boolean {
  return stepsOf(plan).some((step) => step.kind === "table" && sourceOf(step.input) === table);
}

export function processesOf(plan: Step): readonly ProcessStep[] {
  return stepsOf(plan).filter((step) => step.kind === "process");
}

/** The `process` steps that have timers. */
export const timerStepsOf = remembered((plan: Step): readonly ProcessStep[] =>
  processesOf(plan).filter(({ onTimer }) => onTimer),
);

/** Whether each of a step's rows comes from one record. */
export function isStateless(step: Step): boolean {
  return stepsOf(step).every((each) => !analysisOf(each).isStateful);
}
