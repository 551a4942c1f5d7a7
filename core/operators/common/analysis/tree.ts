import { remembered } from "../../../base/remembered.ts";
import type { StreamSpec } from "../../../plan/stream-spec.ts";
import { analysisOf } from "../../analyse.ts";
import type { ProcessStep } from "../../process/step.ts";
import type { Step } from "../../step.ts";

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

export function processesOf(plan: Step): readonly ProcessStep[] {
  return stepsOf(plan).filter((step) => step.kind === "process");
}

/** Whether each of a step's rows comes from one record. */
export function isStateless(step: Step): boolean {
  return stepsOf(step).every((each) => !analysisOf(each).isStateful);
}
