import { intersect, union } from "../base/time/ranges.ts";
import type { JobEntry } from "../catalog/job/entries.ts";
import type { StateReset } from "../catalog/job/transitions.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { expiredHistory, expiredTimes } from "../catalog/stream/holes.ts";
import { wholeWindows } from "../operators/common/analysis/output-windows.ts";
import { affectedBy } from "../operators/common/analysis/reach.ts";
import { processesOf } from "../operators/common/analysis/tree.ts";
import type { Step } from "../operators/step.ts";
import { inputStatus } from "./status.ts";

/**
 * Plans how a new version builds its `process` state again. If `areCallsUsable`, the saved calls supply the records
 * that have expired. If not, the state will lack them: settled rows stay as they are, and those from the frontier on
 * become a gap.
 */
export function planStateReset(snapshot: Snapshot, entry: JobEntry, plan: Step, areCallsUsable: boolean): StateReset {
  const { extents, gaps } = entry;
  const inherited = areCallsUsable ? (entry.state?.coverage ?? entry.inherited) : undefined;
  if (inherited) return { inherited, lacking: entry.lacking, gaps };
  const history = expiredHistory(snapshot);
  const lacking = processesOf(plan).length > 0 ? affectedBy(plan, expiredTimes(snapshot), { extents, history }) : [];
  const unsettled = wholeWindows(plan, inputStatus(snapshot, plan, extents).provisional);
  return { inherited: undefined, lacking, gaps: union(gaps, intersect(lacking, unsettled)) };
}
