import { overlaps, type Range } from "../../base/time/ranges.ts";
import { mirrorIn, missedTimes } from "../../catalog/job/mirror.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { Unsettled } from "../../engine/status.ts";
import type { MirrorStep } from "../../operators/mirror/step.ts";

/** What holds back a range of a mirror. Its site doesn't say why, since the reason may name what it hides. */
export function mirrorReason(
  snapshot: Snapshot,
  { jobName: name }: MirrorStep,
  status: Unsettled,
  range: Range,
): string {
  const { cursor, problem, status: theirs } = mirrorIn(snapshot, name);
  if (status === "gap" && overlaps(missedTimes(snapshot, name), [range]))
    return `Rows of "${name}" expired at its site before they, or their last changes, were copied. A lookup in it needs all earlier rows, unless it has a "within".`;
  if (status === "partial" && problem !== undefined) return problem;
  if (cursor && overlaps(theirs[status], [range]))
    return `The job that "${name}" copies is ${status === "gap" ? "a gap" : status} too. Its site's status says why.`;
  if (status === "outdated") return `These rows of "${name}" were copied before its declaration changed.`;
  return `These rows of "${name}" have yet to be copied from its site, which "continuum run" does.`;
}
