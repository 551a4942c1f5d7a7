import { formatDuration } from "../base/time/duration.ts";
import { allTime, since } from "../base/time/ranges.ts";
import { resultsSource } from "../catalog/job/result-changes.ts";
import { affectedBy, reachOf } from "../operators/common/analysis/reach.ts";
import { savingAggregatesOf, unsavedStreamsOf } from "../operators/common/analysis/saved-aggregates.ts";
import { processesOf, sourcesOf, stepsOf } from "../operators/common/analysis/tree.ts";
import { rowCalendarMs } from "../operators/common/row-zones.ts";
import type { JobSpec } from "./job.ts";
import { readersOf } from "./job-graph.ts";

/** A warning for each stream whose archive is kept for less time than the job looks back. */
export function keptTooBriefly({ name, plan }: JobSpec): string[] {
  // A `process` step has its saved calls, so only the steps before and after it look back.
  const subplans = [plan, ...processesOf(plan).map(({ input }) => input)];
  // A table keeps every version that a job needs, and an aggregate over all time saves what it needs.
  const streams = [...new Set(unsavedStreamsOf(plan, plan))].filter(({ table }) => !table);
  return streams.flatMap(({ name: stream, keepMs }) => {
    // The reach is measured by how far forward a single record at time zero has an effect.
    const instant = (each: string) => (each === stream ? [{ from: 0, to: 1 }] : []);
    const ends = subplans.map(
      (subplan) => affectedBy(subplan, instant, { extents: [], savedState: true }).at(-1)?.to ?? 0,
    );
    // That misses the length of a window whose zone comes from the row, since another zone's starts just after it.
    const readers = stepsOf(plan).filter((step) => sourcesOf(step).includes(stream));
    ends.push(...readers.map(rowCalendarMs));
    // Each change of a row over all time has the results at every time computed again.
    const reachMs = savingAggregatesOf(plan).length > 0 ? allTime.to : Math.max(...ends);
    if (keepMs === undefined || reachMs <= keepMs) return [];
    const reach = reachMs >= allTime.to ? "all" : formatDuration(reachMs);
    return `Job "${name}" needs ${reach} of "${stream}", whose archive is kept for ${formatDuration(keepMs)}. Once records expire, its results will stop changing, and be a gap. Raise "archive.keep", or shorten the job's windows and joins.`;
  });
}

/** A warning for each job whose `keep` has no effect, since it seals its rows, or a job that reads it needs them all. */
export function keptForEver(job: JobSpec, jobs: readonly JobSpec[]): string[] {
  if (job.keepMs === undefined) return [];
  if (job.sealAfterMs !== undefined)
    return [`Job "${job.name}" seals its rows, so none of them expires, whatever its "keep".`];
  const needsAll = ({ plan }: JobSpec): boolean =>
    reachOf(
      plan,
      affectedBy(plan, () => since(0), { extents: [] }),
      [],
    ).get(resultsSource(job.name))?.[0]?.from === allTime.from;
  return readersOf(job, jobs)
    .filter(needsAll)
    .map(
      ({ name }) =>
        `Job "${name}" needs all of the rows of "${job.name}", so none of them expires, whatever its "keep".`,
    );
}
