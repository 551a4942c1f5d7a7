import type { Schema } from "../../../base/schema/data-type.ts";
import type { JobSpec } from "../../../builder/job.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import type { JobPlan } from "../../../operators/common/evaluation/evaluation.ts";
import { storedPlanOf } from "../../versions.ts";

/** The job whose sinks are taken over. The config need not have it. */
export interface OldJob extends JobPlan {
  /** A stored plan has no columns, so only the config can give them. */
  readonly columns: Schema | undefined;
}

export function oldJobOf(snapshot: Snapshot, name: string, jobs: readonly JobSpec[]): OldJob {
  const version = snapshot.get("job", name)?.version ?? "";
  const plan = jobs.find((job) => job.name === name && job.version === version)?.plan;
  return { name, version, plan: plan ?? storedPlanOf(snapshot, name), columns: plan?.columns };
}
