import { jobIn } from "../../catalog/job/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { expiredTimes } from "../../catalog/stream/holes.ts";
import { isViewJob } from "../../catalog/views.ts";
import { lacksExpired, savedKeyOf, savingAggregatesOf } from "../../operators/common/analysis/saved-aggregates.ts";
import { sourcesOf } from "../../operators/common/analysis/tree.ts";
import type { JobPlan } from "../../operators/common/evaluation/evaluation.ts";

/** Why a job's aggregate over all time lacks expired records, if one does, and what can be done about it. */
export function unsavedReason(snapshot: Snapshot, job: JobPlan): string | undefined {
  const entry = jobIn(snapshot, job);
  const saving = savingAggregatesOf(job.plan);
  const lacking = saving.find((step) => lacksExpired(snapshot, job.plan, entry, step));
  if (!lacking) return undefined;
  const streams = sourcesOf(lacking).filter((name) => expiredTimes(snapshot)(name).length > 0);
  const problem = `Records of ${streams.map((name) => `"${name}"`).join(" and ")} have expired that its aggregate over all time has not saved`;
  if (isViewJob(job.name))
    return `${problem}, as happens to a view that is newer than that. To leave them out, give it a "from" or a window.`;
  const isSavedByEarlier = Object.keys(entry.saved ?? {}).some((key) => !saving.map(savedKeyOf).includes(key));
  return isSavedByEarlier
    ? `${problem}, since a version changed it or the steps before it. To get the totals back, run the earlier version with --rollback before any more expire.`
    : `${problem}, since it is newer than that, has changed since, was not in the config, or was restored from an earlier backup. They can't be had again. To leave them out, give the aggregate a window.`;
}
