import type { StepBase } from "../common/step-shapes.ts";
import type { Step } from "../step.ts";

/**
 * The whole plan of a mirror: a job whose rows are not computed, but copied from another site's export of a job. It is
 * stored like any job, so other jobs read it with a `results` step.
 */
export interface MirrorStep extends StepBase {
  readonly kind: "mirror";
  readonly jobName: string;
  /** With no `site`, it is whichever site has the name. */
  readonly remote: { readonly site?: string | undefined; readonly name: string };
  readonly keys: readonly string[];
  /** The column that holds each row's time. Rows that cover all time have none. */
  readonly time: string | undefined;
}

export function isMirror<J extends { readonly plan: Step }>(job: J): job is J & { readonly plan: MirrorStep } {
  return job.plan.kind === "mirror";
}
