import { intersect, type Ranges, since } from "../../base/time/ranges.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { StepBase } from "../common/step-shapes.ts";

/** A stream's records. */
export interface ScanStep extends StepBase {
  readonly kind: "scan";
  readonly stream: StreamSpec;
  /** Records before this time are left out, and so never read. */
  readonly since?: number;
}

/** The part of some times that a scan reads. */
export function scanned(step: ScanStep, times: Ranges): Ranges {
  return step.since === undefined ? times : intersect(times, since(step.since));
}
