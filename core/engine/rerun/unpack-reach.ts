import { overlaps, type Range, subtract, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { SegmentPage } from "../../catalog/entries.ts";
import { jobIn } from "../../catalog/job/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { reachOf } from "../../operators/common/analysis/reach.ts";
import type { PageReader } from "../../storage/cache/page-cache.ts";
import { unpackedWhere } from "../../storage/index/read-segments.ts";
import { rerunTimes } from "./rerun-times.ts";

/** A copy of a snapshot in which each page is wholly inside a re-run's reach or outside it, so that its counts are right. */
export async function unpackedAtReach(
  pages: PageReader,
  snapshot: Snapshot,
  job: JobSpec,
  range: Range,
): Promise<Snapshot> {
  let current = snapshot;
  for (const [stream, reach] of reachOf(job.plan, rerunTimes(snapshot, job, range), jobIn(snapshot, job).extents)) {
    const straddles = ({ times }: SegmentPage): boolean =>
      overlaps(times, reach) && subtract(union(times), reach).length > 0;
    current = await unpackedWhere(pages, current, stream, straddles);
  }
  return current;
}
