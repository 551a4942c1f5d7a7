import { settleAll } from "../base/concurrency.ts";
import { ContinuumError, isKind } from "../base/errors.ts";
import type { Schema } from "../base/schema/data-type.ts";
import { formatInstant, formatRange } from "../base/time/instant.ts";
import { allTime, hull, type Ranges, union, until } from "../base/time/ranges.ts";
import { Flow } from "../builder/flow.ts";
import { type JobSpec, job } from "../builder/job.ts";
import { coverageOf } from "../catalog/streams/coverage.ts";
import { evaluationOf } from "../engine/compute/compute.ts";
import { firstApplying, statusSql } from "../engine/status.ts";
import { coversAllTime, wholeWindows } from "../operators/common/analysis/output-windows.ts";
import { affectedBy, reachOf } from "../operators/common/analysis/reach.ts";
import { streamsOf, withInputs } from "../operators/common/analysis/tree.ts";
import { rowsOf } from "../operators/evaluate.ts";
import type { Step } from "../operators/step.ts";
import { unionStep } from "../operators/union/step.ts";
import { checkLimit, IncompleteError, incompleteIn, type Query } from "../serving/reports/query.ts";
import type { Explanation } from "../serving/reports/site-reports.ts";
import { names, type Relation } from "../sql/text.ts";
import type { StorageTask } from "../storage/tasks/task.ts";
import { checkAgreement } from "./chains.ts";
import { statusRangesOf } from "./export-rows.ts";
import { leavingOutRejects } from "./leaving-out.ts";
import type { AnswerOf, StatusRanges } from "./messages.ts";
import { type Found, RemoteSteps } from "./remote-steps.ts";
import type { Site } from "./site.ts";
import { type ExportName, exportText, parseExportName, standIn } from "./sources.ts";

export interface SiteRows {
  readonly columns: Schema;
  /** In order, with `_id` and `_status`. */
  readonly rows: Relation;
  readonly explanation: Explanation;
  /** Whether some of the rows come from a group with no window, here or at another site. */
  readonly coversAllTime: boolean;
}

type Described = Found & AnswerOf<"describe">;
const whose = ({ name }: ExportName, { path }: Found): string => `export "${name}" of site "${path.at(-1)}"`;

/** One of the site's own queries, or `NAME`, `SITE/NAME` or `SITE,SITE/NAME`. */
export async function siteQuery(task: StorageTask, site: Site, name: string, query: Query): Promise<SiteRows> {
  checkLimit(query.limit);
  const described = new Map<string, Promise<Described | ContinuumError>>();
  const describe = (from: ExportName, times: Ranges): Promise<Described | ContinuumError> => {
    const asking =
      described.get(exportText(from)) ??
      site.ask(from, { kind: "describe", times: [...times] }, { signal: task.signal }).then(
        ({ path, answer }) => ({ path, ...answer }),
        (error: unknown) => (isKind(error, "unavailable") && !task.signal?.aborted ? error : Promise.reject(error)),
      );
    described.set(exportText(from), asking);
    return asking;
  };
  const spec = site.spec.queries.get(name) ?? (await unionOf(name, (from) => describe(from, [query.range])));
  const plan = pushedIntoUnions(spec.plan);
  const times = union([query.range], coversAllTime(plan) ? until(allTime.from + 1) : []);
  const streams = streamsOf(plan);
  const reach = reachOf(plan, times, []);
  const [found, missing] = [new Map<string, Described>(), new Map<string, string>()];
  const find = async ({ name: stream, remote, ...wanted }: (typeof streams)[number]): Promise<void> => {
    const outcome = remote && (await describe(remote, reach.get(stream) ?? []));
    if (!remote || !outcome) return;
    if (outcome instanceof ContinuumError) return void missing.set(stream, outcome.problem);
    checkAgreement(whose(remote, outcome), wanted, outcome);
    found.set(stream, outcome);
  };
  await settleAll(streams.map(find));

  const snapshot = await task.snapshot();
  const coverage = coverageOf(
    snapshot,
    streams.filter(({ remote }) => !remote),
  );
  const evaluation = evaluationOf(task, snapshot, { ...spec, plan }, coverage);
  let exchange = new RemoteSteps(site, found, missing);
  const rows = await leavingOutRejects(task, `Query "${name}"`, (checking) => {
    // The explanation is of the attempt that succeeds.
    exchange = new RemoteSteps(site, found, missing);
    return rowsOf({ ...evaluation, ...checking, exchange }, plan, times, coverage);
  });
  const explanation = exchange.explain(streams);

  const said = (stream: string, field: keyof StatusRanges): Ranges => {
    const local = streams.find((each) => each.name === stream && !each.remote);
    if (missing.has(stream)) return field === "partial" ? [allTime] : [];
    return union(
      ...(local ? [statusRangesOf(snapshot, local)] : (exchange.statuses.get(stream) ?? [])).map(
        (status) => status[field],
      ),
    );
  };
  const reached = (field: keyof StatusRanges): Ranges =>
    affectedBy(plan, (stream) => said(stream, field), evaluation.sessions);
  const status = firstApplying({
    gap: reached("gap"),
    partial: reached("partial"),
    stale: reached("stale"),
    outdated: reached("outdated"),
    provisional: reached("provisional"),
  });
  const last =
    wholeWindows(plan, hull(union(...streams.map((stream) => said(stream.name, "extent"))))).at(-1)?.to ?? allTime.from;
  const unsettled = query.requireComplete ? incompleteIn(status, query.range, allTime.from, last) : [];
  if (unsettled[0]) {
    const {
      times: { from, to },
      status: worst,
    } = unsettled[0];
    const behind = streams
      .filter((stream) => said(stream.name, worst).length > 0)
      .map(({ name: local, remote }) => (remote ? exportText(remote) : local));
    throw new IncompleteError(
      `"${name}" is ${worst} from ${formatInstant(from)} to ${formatInstant(to)}.`,
      explanation.missing.map(({ problem }) => problem).join(" ") ||
        `See the status of ${behind.join(", ")} at its site.`,
      unsettled.map((range) => ({ ...formatRange(range.times), status: range.status })),
    );
  }
  const ordered = `(SELECT ${names(plan.columns)}, _id, ${statusSql(status)} AS _status FROM ${rows} ORDER BY _time, _id LIMIT ${query.limit ?? "NULL"})`;
  const isTimeless = coversAllTime(plan) || [...found.values()].some((each) => each.coversAllTime);
  return { columns: plan.columns, rows: ordered, explanation, coversAllTime: isTimeless };
}

/** Exports by name alone. Their columns are those of the first that answers, and the rest must have just the same. */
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
    checkAgreement(whose(other.from, other), { columns: withNulls(first.columns) }, other);
    checkAgreement(whose(first.from, first), { columns: withNulls(other.columns) }, first);
  }
  const scans = all.map((from): Step => {
    const scan = standIn(exportText(from).replace("/", "."), withNulls(first.columns), first.time ?? "");
    return { ...scan, stream: { ...scan.stream, remote: from } };
  });
  const [one, ...others] = scans as [Step, ...Step[]];
  return job("exports", new Flow(() => (others.length > 0 ? unionStep(one, others) : one))).spec;
}

function withNulls(columns: Schema): Schema {
  return Object.fromEntries(Object.entries(columns).map(([name, type]) => [name, { ...type, nullable: true }]));
}

/** A filter or a choice of columns over a union is the same as one in each of its branches, where a site can apply it. */
function pushedIntoUnions(step: Step): Step {
  const pushed = withInputs(step, pushedIntoUnions);
  if ((pushed.kind !== "where" && pushed.kind !== "select") || pushed.input.kind !== "union") return pushed;
  return {
    kind: "union",
    inputs: pushed.input.inputs.map((branch) => pushedIntoUnions({ ...pushed, input: branch })),
    columns: step.columns,
  };
}
