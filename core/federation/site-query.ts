import { settleAll } from "../base/concurrency.ts";
import { ContinuumError, isKind } from "../base/errors.ts";
import type { Schema } from "../base/schema/data-type.ts";
import { formatInstant, formatRange } from "../base/time/instant.ts";
import { allTime, hull, type Range, type Ranges, union, until } from "../base/time/ranges.ts";
import { Flow } from "../builder/flow.ts";
import { type JobSpec, job } from "../builder/job.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { coverageOf } from "../catalog/stream/coverage.ts";
import { expiredHistory } from "../catalog/stream/holes.ts";
import { evaluationOf } from "../engine/compute/compute.ts";
import { firstApplying, type StatusMap, statusSql } from "../engine/status.ts";
import { coversAllTime, wholeWindows } from "../operators/common/analysis/output-windows.ts";
import { type AffectedOptions, affectedBy, reachOf } from "../operators/common/analysis/reach.ts";
import { streamsOf, withInputs } from "../operators/common/analysis/tree.ts";
import { rowsOf } from "../operators/evaluate.ts";
import type { Step } from "../operators/step.ts";
import { unionStep } from "../operators/union/step.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { checkLimit, IncompleteError, incompleteIn, type Query, queryColumns } from "../serving/reports/query.ts";
import { rowFilter } from "../serving/reports/row-filter.ts";
import type { Explanation } from "../serving/reports/site-reports.ts";
import { inTimeOrder, type OrderedRows } from "../serving/reports/time-order.ts";
import { names } from "../sql/text.ts";
import type { StorageTask } from "../storage/tasks/task.ts";
import { checkAgreement } from "./chains.ts";
import { statusRangesOf } from "./export-rows.ts";
import { leavingOutRejects } from "./leave-out-rejects.ts";
import type { AnswerOf, StatusRanges } from "./messages.ts";
import { RemoteSteps } from "./remote-steps.ts";
import type { Found } from "./selection.ts";
import type { Site } from "./site.ts";
import { type ExportName, exportScan, exportText, parseExportName } from "./sources.ts";

/** The rows have `_id` and `_status`. */
export interface SiteRows extends OrderedRows {
  readonly columns: Schema;
  readonly explanation: Explanation;
  /** Whether some of the rows come from a group with no window, here or at another site. */
  readonly coversAllTime: boolean;
}

type Described = Found & AnswerOf<"describe">;
/** Asks for an export's description. If its site is down, the error is the result. */
type Describe = (from: ExportName, times: Ranges) => Promise<Described | ContinuumError>;
/** The times at which one of a query's streams has a status, or its extent. */
type StreamTimes = (stream: string, field: keyof StatusRanges) => Ranges;

const exportLabel = ({ name }: ExportName, { path }: Found): string => `export "${name}" of site "${path.at(-1)}"`;

/** Runs one of the site's own queries, or reads exports by name: `NAME`, `SITE/NAME` or `SITE,SITE/NAME`. */
export async function siteQuery(task: StorageTask, site: Site, name: string, query: Query): Promise<SiteRows> {
  checkLimit(query.limit);
  const describe = describeOnce(site, task.signal);
  const spec = site.spec.queries.get(name) ?? (await unionOf(name, (from) => describe(from, [query.range])));
  const plan = pushedIntoUnions(spec.plan);
  const { condition } = await rowFilter(task.sql, queryColumns({ columns: plan.columns }), query.where);
  const times = union([query.range], coversAllTime(plan) ? until(allTime.from + 1) : []);
  const streams = streamsOf(plan);
  const { found, missing } = await findExports(streams, reachOf(plan, times, []), describe);

  const snapshot = await task.snapshot();
  const coverage = coverageOf(
    snapshot,
    streams.filter(({ remote }) => !remote).map(({ name }) => name),
  );
  const evaluation = evaluationOf(task, snapshot, { ...spec, plan }, coverage);
  let exchange = new RemoteSteps(site, found, missing);
  const rows = await leavingOutRejects(task, `Query "${name}"`, (checking) => {
    // The explanation is of the attempt that succeeds.
    exchange = new RemoteSteps(site, found, missing);
    return rowsOf({ ...evaluation, ...checking, exchange }, plan, times, coverage);
  });
  const explanation = exchange.explain(streams);

  const streamTimes = streamTimesOf(snapshot, streams, exchange);
  const reached = (field: keyof StatusRanges, history?: AffectedOptions["history"]): Ranges =>
    affectedBy(plan, (stream) => streamTimes(stream, field), { ...evaluation.sessions, history });
  const status = firstApplying({
    gap: reached("gap", expiredHistory(snapshot)),
    partial: reached("partial"),
    stale: reached("stale"),
    outdated: reached("outdated"),
    provisional: reached("provisional"),
  });
  const extent = hull(union(...streams.map((stream) => streamTimes(stream.name, "extent"))));
  const last = wholeWindows(plan, extent).at(-1)?.to ?? allTime.from;
  if (query.requireComplete) checkComplete({ name, streams, status, last, streamTimes, explanation }, query.range);

  const withStatus = `(SELECT ${names(plan.columns)}, _id, ${statusSql(status)} AS _status, _time FROM ${rows})`;
  const ordered = inTimeOrder(task, `(FROM ${withStatus} WHERE ${condition})`, query.limit);
  const isTimeless = coversAllTime(plan) || [...found.values()].some((each) => each.coversAllTime);
  return { columns: plan.columns, ...ordered, explanation, coversAllTime: isTimeless };
}

/** Asks about each export only once, however often a query names it. */
function describeOnce(site: Site, signal: AbortSignal | undefined): Describe {
  const described = new Map<string, Promise<Described | ContinuumError>>();
  return (from, times) => {
    const asking =
      described.get(exportText(from)) ??
      site.ask(from, { kind: "describe", times: [...times] }, { signal }).then(
        ({ path, answer }) => ({ path, ...answer }),
        (error: unknown) => (isKind(error, "unavailable") && !signal?.aborted ? error : Promise.reject(error)),
      );
    described.set(exportText(from), asking);
    return asking;
  };
}

/** Finds each remote stream's export and checks its columns. `missing` says, by stream, why a site gave no answer. */
async function findExports(
  streams: readonly StreamSpec[],
  reach: ReadonlyMap<string, Ranges>,
  describe: Describe,
): Promise<{ found: Map<string, Described>; missing: Map<string, string> }> {
  const found = new Map<string, Described>();
  const missing = new Map<string, string>();
  const find = async ({ name, remote, ...wanted }: StreamSpec): Promise<void> => {
    if (!remote) return;
    const outcome = await describe(remote, reach.get(name) ?? []);
    if (outcome instanceof ContinuumError) {
      missing.set(name, outcome.problem);
    } else {
      checkAgreement(exportLabel(remote, outcome), wanted, outcome);
      found.set(name, outcome);
    }
  };
  await settleAll(streams.map(find));
  return { found, missing };
}

/** A remote stream's status is what its site's answers said. If the site is down, it is `partial` at all times. */
function streamTimesOf(snapshot: Snapshot, streams: readonly StreamSpec[], exchange: RemoteSteps): StreamTimes {
  return (stream, field) => {
    if (exchange.missing.has(stream)) return field === "partial" ? [allTime] : [];
    const local = streams.find((each) => each.name === stream && !each.remote);
    const statuses = local ? [statusRangesOf(snapshot, local)] : (exchange.statuses.get(stream) ?? []);
    return union(...statuses.map((status) => status[field]));
  };
}

interface QueryOutcome {
  readonly name: string;
  readonly streams: readonly StreamSpec[];
  readonly status: StatusMap;
  /** Where the last row's window ends. */
  readonly last: number;
  readonly streamTimes: StreamTimes;
  readonly explanation: Explanation;
}

/** Throws unless a range is complete, and names the sites that are down or the streams that hold it back. */
function checkComplete({ name, streams, status, last, streamTimes, explanation }: QueryOutcome, range: Range): void {
  const incomplete = incompleteIn(status, range, allTime.from, last);
  const [first] = incomplete;
  if (!first) return;
  const behind = streams
    .filter((stream) => streamTimes(stream.name, first.status).length > 0)
    .map((stream) => (stream.remote ? exportText(stream.remote) : stream.name));
  throw new IncompleteError(
    `"${name}" is ${first.status} from ${formatInstant(first.times.from)} to ${formatInstant(first.times.to)}.`,
    explanation.missing.map(({ problem }) => problem).join(" ") ||
      `See the status of ${behind.join(", ")} at its site.`,
    incomplete.map((each) => ({ ...formatRange(each.times), status: each.status })),
  );
}

/**
 * A query that only reads exports. Its columns are those of the first that answers, and the rest must have the
 * same.
 */
async function unionOf(
  text: string,
  describe: (from: ExportName) => Promise<Described | ContinuumError>,
): Promise<JobSpec> {
  const slash = text.indexOf("/");
  const sites = slash < 0 ? [""] : [...new Set(text.slice(0, slash).split(","))].map((site) => `${site}/`);
  const all = sites.map((site) => parseExportName(site + text.slice(slash + 1)));
  const outcomes = await settleAll(all.map(describe));
  const answered = all.flatMap((from, at) =>
    outcomes[at] instanceof ContinuumError ? [] : [{ from, ...(outcomes[at] as Described) }],
  );
  const [first] = answered;
  if (!first) throw outcomes[0];
  for (const other of answered) {
    checkAgreement(exportLabel(other.from, other), { columns: withNulls(first.columns) }, other);
    checkAgreement(exportLabel(first.from, first), { columns: withNulls(other.columns) }, first);
  }
  const scans = all.map((from): Step => exportScan(from, withNulls(first.columns), first.time ?? undefined));
  const [one, ...others] = scans as [Step, ...Step[]];
  return job("exports", new Flow(() => (others.length > 0 ? unionStep(one, others) : one))).spec;
}

function withNulls(columns: Schema): Schema {
  return Object.fromEntries(Object.entries(columns).map(([name, type]) => [name, { ...type, nullable: true }]));
}

/**
 * A filter or a choice of columns over a union is the same as one in each of its branches, where a site can apply
 * it.
 */
function pushedIntoUnions(step: Step): Step {
  const pushed = withInputs(step, pushedIntoUnions);
  if ((pushed.kind !== "where" && pushed.kind !== "select") || pushed.input.kind !== "union") return pushed;
  return {
    kind: "union",
    inputs: pushed.input.inputs.map((branch) => pushedIntoUnions({ ...pushed, input: branch })),
    columns: step.columns,
  };
}
