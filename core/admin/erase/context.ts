import type { Progress } from "../../base/progress.ts";
import type { LeaseHolder } from "../../scheduler/lease-holder.ts";
import type { Project, RunContext } from "../../scheduler/run.ts";
import type { VerifyContext } from "../verify.ts";

/** What every stage of an erasure is given. It is all that `run --once` has. */
export interface EraseContext {
  readonly context: RunContext & VerifyContext;
  readonly project: Project;
  /** Its leases are renewed for as long as the erasure lasts. */
  readonly leases: LeaseHolder;
  readonly signal: AbortSignal;
  readonly onProgress?: ((progress: Progress) => void) | undefined;
}
