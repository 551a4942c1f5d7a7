import { functionText } from "../../../plan/function-text.ts";
import { analysisOf, isStepKind } from "../../analyse.ts";
import type { Step } from "../../step.ts";

/**
 * A plan as JSON: its steps and the text of its functions. A job's version is a fingerprint of this. Where records are
 * stored, and when they count as late, are left out, so a change of config is not a new version.
 */
export function planText(plan: Step): string {
  return JSON.stringify(plan, function (this: Partial<Step>, key, value: unknown) {
    if (typeof value === "function") return functionText(value);
    if (this.kind === "scan" && key === "stream") return { name: this.stream?.name, time: this.stream?.time };
    if (this.kind === "results" && key === "job") return { name: this.job?.name };
    // Types inside a plan follow from the streams' columns; only those that a step declares are its own.
    if (key !== "columns" || this === plan) return value;
    const declaresColumns = isStepKind(this.kind) && analysisOf(this as Step).runsUserCode;
    return declaresColumns ? value : undefined;
  });
}
