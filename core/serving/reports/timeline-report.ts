import { joinBuckets } from "../../base/time/buckets.ts";
import type { TimeRange } from "../../base/time/instant.ts";
import { formatRange } from "../../base/time/instant.ts";
import { allTime, hull, intersect, type Range, type Ranges, size, subtract, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { bucketsIn } from "../../catalog/stream/read.ts";
import { stalenessOf } from "../../engine/staleness.ts";
import { currentCoverage, jobStatus } from "../../engine/status.ts";
import { coversAllTime } from "../../operators/common/analysis/output-windows.ts";
import { affectedBy } from "../../operators/common/analysis/reach.ts";
import type { Project } from "../../scheduler/run.ts";
import type { PageReader } from "../../storage/cache/page-cache.ts";
import { catalogReport, withGapsShown } from "./catalog-report.ts";
import type { CatalogReport } from "./reports.ts";

export interface TimelineReport {
  /** From the first record of any stream to the last. */
  readonly extent: TimeRange | null;
  readonly streams: readonly (CatalogReport & { readonly name: string })[];
  /** `computed` are the times whose records have been read and are in the results, whatever their status. */
  readonly jobs: readonly { readonly name: string; readonly computed: readonly TimeRange[] }[];
}

/** Records closer than this share of the range are drawn as one stretch. */
const resolution = 1 / 60;

/** Where records are, at the detail with which `range` can be drawn. */
export async function timelineReport(
  pages: PageReader,
  listed: Snapshot,
  { streams, jobs }: Project,
  range: Range,
): Promise<TimelineReport> {
  const extent = hull(union(streams.flatMap(({ name }) => bucketsIn(listed, name))));
  const gapMs = size(intersect(extent, [range])) * resolution;
  let snapshot = listed;
  const tiers: TimelineReport["streams"][number][] = [];
  for (const { name } of streams) {
    snapshot = await withGapsShown(pages, snapshot, name, range, gapMs);
    tiers.push({ name, ...(await catalogReport(pages, snapshot, name, range, gapMs)) });
  }
  return {
    extent: extent[0] ? formatRange(extent[0]) : null,
    streams: tiers,
    jobs: jobs.map((job) => ({
      name: job.name,
      computed: intersect(computedTimes(snapshot, job, extent, gapMs), [range]).map(formatRange),
    })),
  };
}

/** The output times that have records and are not stale, and those within `extent` that are complete. */
function computedTimes(snapshot: Snapshot, job: JobSpec, extent: Ranges, gapMs: number): Ranges {
  const entry = jobIn(snapshot, job);
  const read = affectedBy(job.plan, (stream) => union(joinBuckets(bucketsIn(snapshot, stream), gapMs)), entry);
  const slices = stalenessOf(snapshot, job.plan, entry, currentCoverage(snapshot, job));
  const upToDate = subtract(coversAllTime(job.plan) ? [allTime] : read, union(...slices.map(({ stale }) => stale)));
  const { complete, sealed } = jobStatus(snapshot, job);
  return union(upToDate, intersect(union(complete, sealed), extent));
}
