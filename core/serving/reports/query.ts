import { ContinuumError, invalid } from "../../base/errors.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import type { TimeRange } from "../../base/time/instant.ts";
import { formatInstant, formatRange } from "../../base/time/instant.ts";
import { allTime, intersect, overlaps, type Range, type Ranges, since, union, until } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { offsetsRead } from "../../catalog/stream/coverage.ts";
import type { KeyTest } from "../../catalog/stream/key-bounds.ts";
import { recordsKeptFrom, streamIn } from "../../catalog/stream/read.ts";
import { rowsTable } from "../../engine/compute/tables.ts";
import {
  extentOf,
  isUnsettled,
  jobStatus,
  type StatusMap,
  statuses,
  statusSql,
  streamStatus,
  type Unsettled,
} from "../../engine/status.ts";
import { coversAllTime } from "../../operators/common/analysis/output-windows.ts";
import type { Step } from "../../operators/step.ts";
import { sourceStep } from "../../operators/table/step.ts";
import { rowsAsOf, versionTimesFor } from "../../operators/table/versions-sql.ts";
import type { StreamSpec, TableSpec } from "../../plan/stream-spec.ts";
import type { Status } from "../../ports/sink.ts";
import { during, names, quote, type Relation } from "../../sql/text.ts";
import { readResults } from "../../storage/results/read-results.ts";
import { scan } from "../../storage/scan.ts";
import type { CatalogTask, ScanTask } from "../../storage/tasks/task.ts";
import { rowFilter, type Where } from "./row-filter.ts";
import { reasonFor } from "./status-reasons.ts";
import { inTimeOrder, type OrderedRows } from "./time-order.ts";

export type Source = JobSpec | StreamSpec;

export interface Query {
  readonly range: Range;
  /** For a table: the time whose rows are wanted, if not its current ones. */
  readonly at?: number | undefined;
  readonly where?: Where | undefined;
  readonly requireComplete: boolean;
  readonly limit: number | undefined;
}

/** A query asked for complete results, and some of its range is not. */
export class IncompleteError extends ContinuumError {
  override readonly name: string = "IncompleteError";
  readonly ranges: readonly (TimeRange & { readonly status: Status })[];

  constructor(problem: string, remedy: string, ranges: IncompleteError["ranges"]) {
    super("unavailable", { problem, remedy });
    this.ranges = ranges;
  }
}

export function planOf(source: Source): Step {
  return "plan" in source ? source.plan : sourceStep(source);
}

export function queryColumns(source: Source | { readonly columns: Schema }): Schema {
  return {
    ...("name" in source ? planOf(source) : source).columns,
    _id: { kind: "string", nullable: false },
    _status: { kind: "string", nullable: false },
  };
}

export function requiresComplete(require: unknown): boolean {
  if (require === undefined || require === "complete") return require === "complete";
  throw invalid(`"require" is ${JSON.stringify(require)}.`, 'Use "complete", or leave it out.');
}

export function checkLimit(limit: number | undefined): void {
  if (limit !== undefined && !(Number.isSafeInteger(limit) && limit >= 0))
    throw invalid(`The limit is ${limit}.`, "Give a whole number.");
}

/** A job's rows or a stream's records, in order and with their status, from one snapshot. */
export async function queryRows(task: ScanTask & CatalogTask, source: Source, query: Query): Promise<OrderedRows> {
  checkLimit(query.limit);
  return inTimeOrder(task, await rowsWithStatus(task, source, query), query.limit);
}

/** The same in no order, with `_time` last. A caller that needs only a `part` of the range reads only that. */
export async function rowsWithStatus(
  task: ScanTask & CatalogTask,
  source: Source,
  query: Query,
  part = query.range,
): Promise<Relation> {
  const { condition, keys } = await rowFilter(task.sql, queryColumns(source), query.where);
  return `(FROM ${await candidateRows(task, source, query, part, keys)} WHERE ${condition})`;
}

/** The rows before the query's `where`, without some of those that fail the `keys`. */
async function candidateRows(
  task: ScanTask & CatalogTask,
  source: Source,
  query: Query,
  part: Range,
  keys: readonly KeyTest[],
): Promise<Relation> {
  const { range, at, requireComplete } = query;
  const snapshot = await task.snapshot();
  if (!("plan" in source) && source.table) return tableRows(task, snapshot, source, source.table, query, keys);
  if (at !== undefined)
    throw invalid(`"${source.name}" is not a table, so it has no rows as of a time.`, 'Use "from" and "to".');
  const plan = planOf(source);
  const status = "plan" in source ? jobStatus(snapshot, source) : streamStatus(snapshot, plan);
  // A row that covers all time is in every range.
  const times = union([part], coversAllTime(plan) ? until(allTime.from + 1) : []);
  if (requireComplete) checkComplete(snapshot, source, status, range);
  const rows =
    "plan" in source
      ? await readResults(task, snapshot, rowsTable(source), times)
      : await scan(task, snapshot, source, times, offsetsRead(streamIn(snapshot, source.name)), keys);
  return `(SELECT ${names(plan.columns)}, _id, ${statusSql(status)} AS _status, _time FROM ${rows})`;
}

/** A table's rows, now or as of a time. They all have the status of the versions up to that time. */
export async function tableRows(
  task: ScanTask,
  snapshot: Snapshot,
  stream: StreamSpec,
  table: TableSpec,
  { range, at = allTime.to - 1, requireComplete }: Query,
  keys: readonly KeyTest[],
): Promise<Relation> {
  const { name } = stream;
  const entry = streamIn(snapshot, name);
  if (at < (entry.historyFrom ?? allTime.from)) {
    const from = formatInstant(entry.historyFrom ?? 0);
    throw invalid(
      `Versions of "${name}" from before ${from} have expired, as its archive.keep asks.`,
      `Ask for ${from} or later.`,
    );
  }
  const map = streamStatus(snapshot, { kind: "scan", stream, columns: stream.columns });
  const status = statuses.find((each) => overlaps(map[each], until(at + 1))) ?? "complete";
  if (requireComplete && status !== "complete") {
    throw new IncompleteError(
      `"${name}" is ${status} ${at < allTime.to - 1 ? `at ${formatInstant(at)}` : "as it is now"}.`,
      `Ask for a time before its frontier, with --at. See "continuum catalog ${name}" and "continuum status".`,
      intersect(map[status], until(at + 1)).map((times) => ({ ...formatRange(times), status })),
    );
  }
  // A version with other values can replace a row that matches, so only the table's key may skip segments. Even that
  // can't in a database's table, where a truncate removes rows without having their keys.
  const ofKey = table.isCaptured ? [] : keys.filter(({ column }) => table.keys.includes(column));
  const stored = await scan(task, snapshot, stream, versionTimesFor(table, until(at + 1)), offsetsRead(entry), ofKey);
  const rows = during(rowsAsOf(table, stored, at), [range]);
  return `(SELECT ${names(table.columns)}, _id, ${quote(status)} AS _status, _time FROM ${rows})`;
}

/**
 * The times in a range that are not complete, in order. A range with no start begins at `first`. In one with no end,
 * `provisional` counts only up to `last`, since the future always is; the other statuses count wherever they are.
 */
export function incompleteIn(
  map: StatusMap,
  range: Range,
  first: number,
  last: number,
): { times: Range; status: Unsettled }[] {
  const asked = intersect([range], range.from === allTime.from ? since(first) : [allTime]);
  const ahead: Ranges = range.to === allTime.to ? intersect(asked, until(Math.max(last, range.from + 1))) : asked;
  return statuses
    .filter(isUnsettled)
    .flatMap((status) =>
      intersect(map[status], status === "provisional" ? ahead : asked).map((times) => ({ times, status })),
    )
    .sort((a, b) => a.times.from - b.times.from);
}

function checkComplete(snapshot: Snapshot, source: Source, map: StatusMap, range: Range): void {
  const error = incompleteError(snapshot, source, map, [range]);
  if (error) throw error;
}

/** The refusal of a query that requires some ranges to be complete. Undefined if they are. */
export function incompleteError(
  snapshot: Snapshot,
  source: Source,
  map: StatusMap,
  ranges: Ranges,
): IncompleteError | undefined {
  const entry =
    "plan" in source ? jobIn(snapshot, source) : { extents: [], keptFrom: recordsKeptFrom(snapshot, source.name) };
  const extent = extentOf(snapshot, planOf(source), entry);
  const last = extent.at(-1)?.to ?? allTime.from;
  const incomplete = ranges.flatMap((range) => incompleteIn(map, range, entry.keptFrom, last));
  const [first] = incomplete;
  if (!first) return undefined;
  const { times, status } = first;
  // For a range with no start, the message names the time of the first record.
  const [withRecords] = times.from === allTime.from ? intersect([times], extent) : [];
  const { from } = withRecords ?? times;
  return new IncompleteError(
    `"${source.name}" is ${status} from ${formatInstant(from)} to ${formatInstant(times.to)}.`,
    "plan" in source
      ? reasonFor(snapshot, source, status, times, true)
      : `See "continuum catalog ${source.name}" and "continuum status".`,
    incomplete.map((range) => ({ ...formatRange(range.times), status: range.status })),
  );
}
