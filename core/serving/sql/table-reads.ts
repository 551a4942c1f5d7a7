import { formatRange, type TimeRange } from "../../base/time/instant.ts";
import { allTime, intersect, type Ranges, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { jobIn } from "../../catalog/job/read.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { offsetsRead } from "../../catalog/stream/coverage.ts";
import { streamIn } from "../../catalog/stream/read.ts";
import { rowsTable } from "../../engine/compute/tables.ts";
import { isUnsettled, jobStatus, statuses, statusSql, streamStatus } from "../../engine/status.ts";
import type { StreamSpec, TableSpec } from "../../plan/stream-spec.ts";
import type { Status } from "../../ports/sink.ts";
import { emptyRows, names, type Relation } from "../../sql/text.ts";
import { readResults } from "../../storage/results/read-results.ts";
import { scan } from "../../storage/scan.ts";
import type { ScanTask } from "../../storage/tasks/task.ts";
import { IncompleteError, incompleteError, planOf, type Source, tableRows } from "../reports/query.ts";
import { timeColumnsOf } from "./time-columns.ts";
import { type ColumnRanges, mapEnds } from "./time-conditions.ts";

/** Some times that a query read of a stream, a table or a job, and that are not complete. */
export interface IncompleteRange extends TimeRange {
  readonly source: string;
  readonly status: Status;
}

/** What a query reads of one stream, table or job. */
export interface TableRead {
  readonly source: Source;
  /** Set if some of that is not complete. */
  readonly incomplete: IncompleteError | undefined;
  /** Fetches the files, and gives the rows with the columns that `query` has. */
  rows(task: ScanTask): Promise<Relation>;
}

/** The event times of the rows that any of a query's scans needs. */
export function timesNeeded(source: Source, scans: readonly ColumnRanges[]): Ranges {
  const plan = planOf(source);
  const columns = Object.keys(plan.columns);
  const timeColumns = [...timeColumnsOf(plan)];
  const timesOf = (needed: ColumnRanges): Ranges =>
    timeColumns
      .map(([name, laterMs]) => mapEnds(needed.get(columns.indexOf(name)) ?? [allTime], (end) => end - laterMs))
      .reduce(intersect, [allTime]);
  return union(...scans.map(timesOf));
}

export function tableRead(snapshot: Snapshot, source: Source, times: Ranges): TableRead {
  const plan = planOf(source);
  if (times.length === 0) {
    const none = `(SELECT * EXCLUDE (_time), NULL::VARCHAR AS _status FROM ${emptyRows(plan.columns)})`;
    return { source, incomplete: undefined, rows: async () => none };
  }
  if (!("plan" in source) && source.table) return currentRows(snapshot, source, source.table);
  const status = "plan" in source ? jobStatus(snapshot, source) : streamStatus(snapshot, plan);
  return {
    source,
    incomplete: incompleteError(snapshot, source, status, times),
    async rows(task) {
      const rows =
        "plan" in source
          ? await readResults(task, snapshot, rowsTable(source), withOtherVersions(snapshot, source, times))
          : await scan(task, snapshot, source, times, offsetsRead(streamIn(snapshot, source.name)));
      return `(SELECT ${names(plan.columns)}, _id, ${statusSql(status)} AS _status FROM ${rows})`;
    },
  };
}

/** Other code may have put anything in what is now a time column, so its rows can't be ruled out by their event time. */
function withOtherVersions(snapshot: Snapshot, job: JobSpec, times: Ranges): Ranges {
  const others = jobIn(snapshot, job).slices.filter(({ version }) => version !== job.version);
  return union(times, others);
}

/** Any version can decide one of a table's current rows, so they are all read, and those still to come count too. */
function currentRows(snapshot: Snapshot, stream: StreamSpec, table: TableSpec): TableRead {
  const { name, columns } = stream;
  const map = streamStatus(snapshot, { kind: "scan", stream, columns });
  const status = statuses.filter(isUnsettled).find((each) => map[each].length > 0);
  const refusal = (status: Status): IncompleteError =>
    new IncompleteError(
      `"${name}" is ${status} as it is now.`,
      `A table's current rows can always change. Join it in a job, or use "continuum query ${name} --at TIME".`,
      map[status].map((range) => ({ ...formatRange(range), status })),
    );
  return {
    source: stream,
    incomplete: status && refusal(status),
    async rows(task) {
      const query = { range: allTime, requireComplete: false, limit: undefined };
      return `(SELECT * EXCLUDE (_time) FROM ${await tableRows(task, snapshot, stream, table, query, [])})`;
    },
  };
}

export function incompleteRanges(reads: readonly TableRead[]): IncompleteRange[] {
  return reads.flatMap(({ source, incomplete }) =>
    (incomplete?.ranges ?? []).map((range) => ({ source: source.name, ...range })),
  );
}
