import { intersect, union } from "../../base/time/ranges.ts";
import type { JobEntry } from "../../catalog/entries.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { expiredTimes } from "../../catalog/streams/holes.ts";
import { wholeWindows } from "../../operators/common/analysis/output-windows.ts";
import { affectedBy } from "../../operators/common/analysis/reach.ts";
import { processesOf } from "../../operators/common/analysis/tree.ts";
import type { Step } from "../../operators/step.ts";
import { inputStatus } from "../status.ts";

/**
 * A job whose state is to be built again. Expired records are taken from the saved calls, if those still have the right
 * ones. If not, the state lacks them: settled rows stay as they are, and all from the frontier on are a gap.
 */
export function withoutState(snapshot: Snapshot, entry: JobEntry, plan: Step, callsHold: boolean): JobEntry {
  const inherited = callsHold ? (entry.state?.coverage ?? entry.inherited) : undefined;
  const cleared = { ...entry, state: undefined, inherited };
  if (inherited) return cleared;
  const { extents, gaps } = entry;
  const lacking = processesOf(plan).length > 0 ? affectedBy(plan, expiredTimes(snapshot), { extents }) : [];
  const unsettled = wholeWindows(plan, inputStatus(snapshot, plan, extents).provisional);
  return { ...cleared, lacking, gaps: union(gaps, intersect(lacking, unsettled)) };
}
