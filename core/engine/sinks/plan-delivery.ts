import { limits } from "../../base/limits.ts";
import { takeWhileUnder } from "../../base/take-while-under.ts";
import { allTime, intersect, type Range, type Ranges, since, subtract, union, until } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { OutboxEntry, SinkCursor } from "../../catalog/entries.ts";
import { jobIn } from "../../catalog/jobs/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { SinkConnector, Status } from "../../ports/sink.ts";
import { layersOf } from "../../storage/results/read-results.ts";
import { jobStatus, type StatusMap, statuses } from "../status.ts";
import { settledTimes } from "./outbox.ts";

export interface DeliveryPlan {
  /** Changes to rows that the sink has been given. */
  readonly entries: readonly OutboxEntry[];
  /** Times whose rows it is now given for the first time. */
  readonly fill: Ranges;
  readonly status: StatusMap;
  readonly restated: readonly (Range & { readonly status: Status })[];
  readonly next: SinkCursor;
  /** Whether more remains after this. */
  readonly isPartial: boolean;
}

/** What takes a sink from its cursor towards a snapshot, or undefined if it is there. */
export function planDelivery(
  snapshot: Snapshot,
  job: JobSpec,
  sink: SinkConnector<never>,
  cursor: SinkCursor,
): DeliveryPlan | undefined {
  const waiting = snapshot
    .all("outbox", job.name)
    .filter(({ revision }) => revision > cursor.revision)
    .sort((a, b) => a.revision - b.revision);
  const last = takeWhileUnder(waiting, ({ rows }) => rows, limits.deliveryRowsMax).at(-1);
  const isBehind = last !== undefined && waiting.some(({ revision }) => revision > last.revision);
  // Rows are first given as they are now, so only once every earlier change is out of the way.
  const wanted = isBehind
    ? []
    : subtract(sink.when === "complete" ? settledTimes(snapshot, job) : [allTime], cursor.given);
  const fill = intersect(wanted, until(fillEnd(snapshot, job, wanted)));
  const given = union(cursor.given, fill);
  const status = jobStatus(snapshot, job);
  const heard = sink.statuses && !isBehind ? status : undefined;
  // Results that have passed `keep` are a gap to the job, but the sink still has them whole.
  const current = intersect(cursor.given, since(jobIn(snapshot, job).keptFrom));
  const restated = statuses.flatMap((name) =>
    subtract(intersect(heard?.[name] ?? [], current), cursor.statuses[name] ?? []).map((range) => ({
      ...range,
      status: name,
    })),
  );
  if (waiting.length === 0 && fill.length === 0 && restated.length === 0) return undefined;
  const revision = isBehind ? last.revision : jobIn(snapshot, job).revision;
  return {
    entries: waiting.filter((entry) => !entry.rerun || (sink.reruns ?? true)),
    fill,
    status,
    restated,
    // Rows delivered on the way carry today's status, so nothing that the sink heard before can be relied on.
    next: { ...cursor, revision, given, statuses: heard ?? {} },
    isPartial: isBehind || subtract(wanted, fill).length > 0,
  };
}

function fillEnd(snapshot: Snapshot, job: JobSpec, wanted: Ranges): number {
  const layers = layersOf(snapshot, { job: job.name, name: "rows" }, wanted).map((layer) => ({
    rows: layer.rows,
    to: layer.ranges.at(-1)?.to ?? 0,
  }));
  const taken = takeWhileUnder(
    layers.sort((a, b) => a.to - b.to),
    ({ rows }) => rows,
    limits.deliveryRowsMax,
  );
  return taken.length < layers.length ? (taken.at(-1)?.to ?? allTime.to) : allTime.to;
}
