import { type Range, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { periodStartAt, wholeWindows } from "../../operators/common/analysis/output-windows.ts";
import { needingVanished } from "../staleness.ts";

/**
 * The output times that a re-run of a range takes: its whole windows. If each row has its own zone, those include windows
 * that began earlier in other zones. They are left out where their input is gone, since the user did not name them.
 */
export function rerunTimes(snapshot: Snapshot, job: JobSpec, range: Range): Ranges {
  const { plan } = job;
  const earlier = union([{ from: periodStartAt(plan, range.from), to: range.from }]);
  return union(wholeWindows(plan, [range]), subtract(earlier, needingVanished(snapshot, plan, jobIn(snapshot, job))));
}
