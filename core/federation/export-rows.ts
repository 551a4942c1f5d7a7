import { createHmac } from "node:crypto";
import { type DataType, mapValues, type Schema } from "../base/schema/data-type.ts";
import { coarsenRanges, rowsWithin } from "../base/time/buckets.ts";
import { allTime, hull, intersect, type Ranges, union, until } from "../base/time/ranges.ts";
import { jobIn } from "../catalog/job/read.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { offsetsRead } from "../catalog/stream/coverage.ts";
import { bucketsIn, streamIn } from "../catalog/stream/read.ts";
import { rowsTable } from "../engine/compute/tables.ts";
import { extentOf, jobStatus, streamStatus } from "../engine/status.ts";
import { coversAllTime } from "../operators/common/analysis/output-windows.ts";
import type { Checking } from "../operators/common/evaluation/evaluation.ts";
import { selectRows } from "../operators/select/evaluator.ts";
import type { Step } from "../operators/step.ts";
import { whereRows } from "../operators/where/evaluator.ts";
import type { Source } from "../serving/reports/query.ts";
import { type Carried, rowMarks } from "../sql/changes.ts";
import { names, quote, type Relation } from "../sql/text.ts";
import { layersOf, readResults } from "../storage/results/read-results.ts";
import { scan } from "../storage/scan.ts";
import type { ScanTask, WriteTask } from "../storage/tasks/task.ts";
import { leavingOutRejects } from "./leave-out-rejects.ts";
import type { AnswerOf, StatusRanges } from "./messages.ts";
import type { Export } from "./site-spec.ts";

/** Status ranges travel in a header, so any more than this are merged. That can only make a status look worse. */
const statusRangesMax = 8;

/** Signs values with the project's id, so that all of its processes get the same signature and nobody else can. */
export function signature(snapshot: Snapshot, ...values: readonly unknown[]): string {
  return createHmac("sha256", snapshot.get("project", "project")?.id ?? "")
    .update(JSON.stringify(values))
    .digest("base64url");
}

/** A type without the options that say how this site decodes its messages, such as a time's format. */
function withoutDecoding(type: DataType): DataType {
  const { nullable } = type;
  if (type.kind === "struct") return { kind: type.kind, fields: mapValues(type.fields, withoutDecoding), nullable };
  if (type.kind === "list") return { kind: type.kind, item: withoutDecoding(type.item), nullable };
  return type.kind === "decimal"
    ? { kind: type.kind, precision: type.precision, scale: type.scale, nullable }
    : { kind: type.kind, nullable };
}

export function describeExport({ plan, time, source }: Export): Omit<AnswerOf<"describe">, "rows"> {
  return {
    columns: mapValues(plan.columns, withoutDecoding),
    time: time ?? null,
    kind: "plan" in source ? "results" : "stream",
  };
}

/** About how many rows an export has at some times. It reads only the catalog, so it ignores the export's filters. */
export function rowsEstimate(snapshot: Snapshot, { source }: Export, times: Ranges): number {
  const buckets =
    "plan" in source
      ? layersOf(snapshot, rowsTable(source), times).flatMap(({ ranges, rows }) =>
          hull(ranges).map((range) => ({ ...range, rows })),
        )
      : bucketsIn(snapshot, source.name);
  return Math.round(rowsWithin(buckets, times));
}

/** The times that have each status short of `complete`, and the `extent` of the times that have rows. */
export function statusRangesOf(snapshot: Snapshot, source: Source, times: Ranges = [allTime]): StatusRanges {
  // For a table it is the status of its versions, which a plan's own steps carry on to its rows or to a lookup.
  const plan: Step = "plan" in source ? source.plan : { kind: "scan", stream: source, columns: source.columns };
  const { complete: _, ...map } = "plan" in source ? jobStatus(snapshot, source) : streamStatus(snapshot, plan);
  const extent = extentOf(
    snapshot,
    plan,
    "plan" in source ? jobIn(snapshot, source) : { extents: [], keptFrom: allTime.from },
  );
  return mapValues({ ...map, extent }, (ranges) => [
    ...coarsenRanges(intersect(ranges, times), statusRangesMax),
  ]) as StatusRanges;
}

/** Applies an export's filters and choices of columns to rows that have `_time` and `_id`. */
export async function mapped(checking: Checking, plan: Step, rows: Relation, carried: Carried): Promise<Relation> {
  if (plan.kind !== "where" && plan.kind !== "select") return rows;
  const input = await mapped(checking, plan.input, rows, carried);
  return plan.kind === "where" ? whereRows(checking, plan, input, carried) : selectRows(checking, plan, input, carried);
}

/**
 * Copies an export's rows into a table, from which the caller's steps are then computed. In a single query DuckDB could
 * run the caller's filter before the export's, and an error could then quote a row that the caller may not see.
 */
export async function exportRows(
  task: ScanTask & WriteTask,
  snapshot: Snapshot,
  { name, source, plan }: Export,
  wanted: { as: string; columns: Schema; times: Ranges },
): Promise<Relation> {
  const { as, columns, times } = wanted;
  const isResults = "plan" in source;
  const rows = isResults
    ? await readResults(
        task,
        snapshot,
        rowsTable(source),
        union(times, coversAllTime(source.plan) ? until(allTime.from + 1) : []),
      )
    : await scan(task, snapshot, source, times, offsetsRead(streamIn(snapshot, source.name)));
  // A result's id spells out its group's key, which may be hidden; a record's begins with this site's name for its
  // stream.
  const id = isResults
    ? `'#' || md5(${quote(signature(snapshot, "ids"))} || _id)`
    : `substring(_id, ${source.name.length + 1})`;
  return leavingOutRejects(task, `Export "${name}"`, async (checking) => {
    const exported = await mapped(checking, plan, rows, rowMarks);
    return `(SELECT ${names(columns)}, _time, ${quote(as)} || ${id} AS _id FROM ${exported})`;
  });
}
