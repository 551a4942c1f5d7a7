import { userRowReader } from "../../base/live/user-values.ts";
import { compareRows, type SignedRow } from "../../base/live/values.ts";
import { formatInstant, timestampRange } from "../../base/time/instant.ts";
import { contains } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { SinkCursor } from "../../catalog/entries.ts";
import type { QueuedChanges } from "../../catalog/job/outbox.ts";
import { schemaId } from "../../catalog/schemas.ts";
import type { Change } from "../../ports/sink.ts";
import { rowsKeptInMemory } from "../../storage/results/changelog.ts";
import { statusAt } from "../status.ts";
import type { DeliveryPlan } from "./plan-delivery.ts";

/** The changes that a sink is given at a time, as many as one chunk of DuckDB's has. */
const batchRows = 2048;

/** One revision's changes of the rows that a sink has been given, in order. */
interface RevisionInMemory {
  readonly revision: number;
  readonly rows: readonly SignedRow[];
}

/**
 * A delivery's changes, if this process made them all and still has them, in the order that `deliveryRows` gives. A warm
 * tick then reaches its sinks with no SQL.
 */
export function revisionsInMemory(
  job: JobSpec,
  cursor: SinkCursor,
  plan: DeliveryPlan,
): RevisionInMemory[] | undefined {
  const entries = plan.entries.filter(({ revision }) => revision <= plan.next.revision);
  const isKept = (entry: QueuedChanges): boolean =>
    rowsKeptInMemory(entry) !== undefined && entry.schema === schemaId(job.plan.columns);
  // Several entries of one revision, which a refresh can make, would have to be sorted together.
  const areApart = entries.every(({ revision }, at) => revision !== entries[at - 1]?.revision);
  if (plan.fill.length > 0 || !plan.entries.every(isKept) || !areApart) return undefined;
  return entries.map((entry) => {
    const rows = (rowsKeptInMemory(entry) ?? []).filter(({ time }) => contains(cursor.given, time));
    return { revision: entry.revision, rows: rows.sort((a, b) => a.sign - b.sign || compareRows(a, b)) };
  });
}

/** The same, as a sink is given them. */
export function changesInMemory(job: JobSpec, cursor: SinkCursor, plan: DeliveryPlan): Change[][] | undefined {
  const revisions = revisionsInMemory(job, cursor, plan);
  if (!revisions) return undefined;
  const read = userRowReader(job.plan.columns);
  const batches: Change[][] = [];
  for (const { rows } of revisions) {
    for (const { values, time, id, sign } of rows) {
      if ((batches.at(-1)?.length ?? batchRows) === batchRows) batches.push([]);
      const date = dateOf(time);
      const row = sign > 0 && Object.assign(read(values), { _id: id, _status: statusAt(plan.status, time) });
      batches.at(-1)?.push(row ? { kind: "upsert", id, time: date, row } : { kind: "delete", id, time: date });
    }
  }
  return batches;
}

/** A row that covers all time has the earliest date that can be written. */
export function dateOf(ms: number): Date {
  return ms >= timestampRange.from && ms < timestampRange.to ? new Date(ms) : new Date(formatInstant(ms));
}
