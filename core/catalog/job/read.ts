import { allTime } from "../../base/time/ranges.ts";
import type { JobEntry } from "../entries.ts";
import type { Snapshot } from "../snapshot.ts";
import { noCoverage } from "../stream/coverage.ts";
import type { JobVersion } from "./transitions.ts";

/** A job's entry, or an empty one if the job has never run. */
export function jobIn(snapshot: Snapshot, job: JobVersion): JobEntry {
  const { name, version } = job;
  const slices = [{ ...allTime, version, coverage: noCoverage }];
  const neverRun = {
    version,
    versions: [version],
    revision: 0,
    slices,
    extents: [],
    gaps: [],
    rebuilding: [],
    keptFrom: allTime.from,
  };
  return snapshot.get("job", name) ?? neverRun;
}

/** How many of a job's revisions were not ticks. While it stays the same, results have changed only by the changelog. */
export function revisionsBesideTicks({ revision, ticks = 0 }: Pick<JobEntry, "revision" | "ticks">): number {
  return revision - ticks;
}

export function hasSinks(snapshot: Snapshot, job: string): boolean {
  return snapshot.all("sink", job).length > 0;
}

/** Whether another job reads this one's results, or ever has. */
export function hasReaders(snapshot: Snapshot, job: string): boolean {
  return snapshot.get("job", job)?.changes !== undefined;
}
