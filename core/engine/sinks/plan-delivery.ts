import { limits } from "../../base/limits.ts";
import { takeWhileUnder } from "../../base/take-while-under.ts";
import { allTime, intersect, type Range, type Ranges, since, subtract, union, until } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { SinkCursor } from "../../catalog/entries.ts";
import type { QueuedChanges } from "../../catalog/job/outbox.ts";
import { changesAfter, isFromRerun } from "../../catalog/job/outbox.ts";
import { jobIn } from "../../catalog/job/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { SinkConnector, Status } from "../../ports/sink.ts";
import { endOfFirstRows } from "../../storage/results/first-rows.ts";
import { layersOf } from "../../storage/results/read-results.ts";
import { jobStatus, type StatusMap, statuses } from "../status.ts";
import { settledTimes } from "./outbox.ts";

type StatusChange = Range & { readonly status: Status };

/** What one delivery gives a sink. */
export interface DeliveryPlan {
  /** Entries of the changelog and the outbox, with the changes to rows that the sink has been given before. */
  readonly entries: readonly QueuedChanges[];
  /** Times whose rows it is now given for the first time. They are read from the job's results. */
  readonly fill: Ranges;
  /** The job's status now, which each delivered row carries. */
  readonly status: StatusMap;
  /** For a sink that listens to statuses: the ranges whose status differs from the one that it was last told. */
  readonly statusChanges: readonly StatusChange[];
  /** The sink's cursor after the delivery. */
  readonly next: SinkCursor;
  /** Whether more remains after this. */
  readonly isPartial: boolean;
}

/**
 * The next delivery that takes a sink from its cursor towards a snapshot, or undefined if it is up to date. With `isWhole`
 * it goes all the way, however many rows that takes.
 */
export function planDelivery(
  snapshot: Snapshot,
  job: JobSpec,
  sink: SinkConnector<never>,
  cursor: SinkCursor,
  isWhole = false,
): DeliveryPlan | undefined {
  const waiting = changesAfter(snapshot, job.name, cursor.revision);
  const stopsAt = isWhole ? undefined : revisionToStopAt(waiting);
  const catchesUp = stopsAt === undefined;

  // A fill reads the results as they are now, so it must wait until every earlier change has been delivered.
  const unfilled = catchesUp ? subtract(deliverableTimes(snapshot, job, sink), cursor.given) : [];
  const fill = isWhole ? unfilled : intersect(unfilled, until(fillEnd(snapshot, job, unfilled)));

  const status = jobStatus(snapshot, job);
  const tellsStatuses = sink.statuses && catchesUp;
  const statusChanges = tellsStatuses ? statusChangesSince(cursor, status, jobIn(snapshot, job).keptFrom) : [];
  if (waiting.length === 0 && fill.length === 0 && statusChanges.length === 0) return undefined;

  return {
    entries: waiting.filter((entry) => !isFromRerun(entry) || (sink.reruns ?? true)),
    fill,
    status,
    statusChanges,
    next: {
      ...cursor,
      revision: stopsAt ?? jobIn(snapshot, job).revision,
      given: union(cursor.given, fill),
      // Rows that are delivered while it catches up carry today's status, so what it was told before no longer holds.
      statuses: tellsStatuses ? status : {},
    },
    isPartial: !catchesUp || subtract(unfilled, fill).length > 0,
  };
}

/** The last revision that fits in one delivery, or undefined if all that are waiting fit. */
function revisionToStopAt(waiting: readonly QueuedChanges[]): number | undefined {
  const last = takeWhileUnder(waiting, ({ rows }) => rows, limits.deliveryRowsMax).at(-1);
  return last && waiting.some(({ revision }) => revision > last.revision) ? last.revision : undefined;
}

function deliverableTimes(snapshot: Snapshot, job: JobSpec, sink: SinkConnector<never>): Ranges {
  return sink.when === "complete" ? settledTimes(snapshot, job) : [allTime];
}

/** The time up to which a fill takes about one delivery's worth of rows, going by the sizes of the result files. */
function fillEnd(snapshot: Snapshot, job: JobSpec, unfilled: Ranges): number {
  if (unfilled.length === 0) return allTime.to;
  const layers = layersOf(snapshot, { job: job.name, name: "rows" }, unfilled);
  return endOfFirstRows(layers, unfilled, limits.deliveryRowsMax);
}

function statusChangesSince(cursor: SinkCursor, now: StatusMap, keptFrom: number): StatusChange[] {
  // Results that have passed `keep` are a gap to the job. The sink still has them whole, so it isn't told of that.
  const times = intersect(cursor.given, since(keptFrom));
  return statuses.flatMap((status) => {
    const changed = subtract(intersect(now[status], times), cursor.statuses[status] ?? []);
    return changed.map((range) => ({ ...range, status }));
  });
}
