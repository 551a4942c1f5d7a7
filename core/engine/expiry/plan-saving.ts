import { allTime, intersect, type Ranges, union, until } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { Segment } from "../../catalog/entries.ts";
import type { SavedAggregate } from "../../catalog/job/entries.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { AggregateStep } from "../../operators/aggregate/step.ts";
import { affectedBy } from "../../operators/common/analysis/reach.ts";
import {
  lacksExpired,
  savedBy,
  savedKeyOf,
  savingAggregatesOf,
} from "../../operators/common/analysis/saved-aggregates.ts";
import { sourcesOf } from "../../operators/common/analysis/tree.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";

/** The records that one commit is going to expire. */
export interface Expiring {
  readonly stream: StreamSpec;
  readonly segments: readonly Segment[];
  /** If it is set, the segments keep their records from this time on. */
  readonly before?: number | undefined;
}

export function expiringTimes({ before = allTime.to }: Expiring): Ranges {
  return until(before);
}

/** An aggregate that is to save some records, with what it has saved so far. */
export interface Saver {
  readonly job: JobSpec;
  readonly step: AggregateStep;
  readonly key: string;
  readonly saved: SavedAggregate | undefined;
}

/** The aggregates of some jobs that must save records as they expire. One that already lacks others has no use for them. */
export function planSaving(snapshot: Snapshot, jobs: readonly JobSpec[], expiring: Expiring): Saver[] {
  const { stream, segments } = expiring;
  const times = intersect(union(segments.flatMap((segment) => segment.times)), expiringTimes(expiring));
  const needsThem = (step: AggregateStep): boolean =>
    affectedBy(step, (source) => (source === stream.name ? times : []), { extents: [] }).length > 0;

  return jobs.flatMap((job) => {
    const entry = snapshot.get("job", job.name);
    if (!entry) return [];
    const savers = savingAggregatesOf(job.plan)
      .filter((step) => sourcesOf(step).includes(stream.name) && !lacksExpired(snapshot, job.plan, entry, step))
      .map((step) => ({ job, step, key: savedKeyOf(step), saved: savedBy(entry, step) }))
      .filter(({ step, saved }) => saved !== undefined || needsThem(step));
    // Two aggregates of a plan may be the same, and then share what is saved.
    return [...new Map(savers.map((saver) => [saver.key, saver])).values()];
  });
}

/** What has been saved of a stream's records by other aggregates than these. Once more expire, it is of no use. */
export function abandonedBy(
  snapshot: Snapshot,
  stream: StreamSpec,
  savers: readonly Saver[],
): { readonly job: string; readonly key: string }[] {
  const continued = new Set(savers.map(({ job, key }) => `${job.name} ${key}`));
  return snapshot.ids("job").flatMap((job) =>
    Object.entries(snapshot.get("job", job)?.saved ?? {})
      .filter(([key, { expired }]) => Object.hasOwn(expired, stream.name) && !continued.has(`${job} ${key}`))
      .map(([key]) => ({ job, key })),
  );
}
