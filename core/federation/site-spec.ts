import { z } from "zod";
import { checkName, checkOptions, within } from "../base/check-options.ts";
import { invalid } from "../base/errors.ts";
import { remembered } from "../base/remembered.ts";
import type { CheckedDuration } from "../base/time/checked-duration.ts";
import { type Duration, parsePositiveDuration } from "../base/time/duration.ts";
import { Flow } from "../builder/flow.ts";
import { checkUnique, Job, type JobSpec, job } from "../builder/job.ts";
import { mirrorsIn } from "../builder/job-graph.ts";
import { processesOf, upstreamJobsOf, withInputs } from "../operators/common/analysis/tree.ts";
import { isMirror } from "../operators/mirror/step.ts";
import type { Step } from "../operators/step.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { exportScan } from "./sources.ts";

export interface SiteOptions<D extends Duration = Duration> {
  /** What other sites call this one. */
  readonly name: string;
  readonly exports?: readonly ExportOptions[];
  /** The tokens of each group that an export can name. */
  readonly groups?: Readonly<Record<string, readonly (string | undefined)[]>>;
  readonly peers?: Readonly<Record<string, PeerOptions>>;
  /** Peers that are asked, in order, for what this site doesn't know. */
  readonly next?: readonly string[];
  /** How long a site may take to say whether it has a name. 10 s by default. */
  readonly timeout?: CheckedDuration<D>;
  /** Flows over remote and local streams, which `query` computes when asked. */
  readonly queries?: Readonly<Record<string, Pick<Flow<never>, never>>>;
}

export interface ExportOptions {
  readonly name: string;
  /** A stream, a job, or either one mapped with `where`, `select` and `extend`. For a job, begin with `results()`. */
  readonly from: Pick<Flow<never>, never> | Job;
  /** Anyone who can reach this site, or those with a token of one of these groups. */
  readonly access: "public" | readonly string[];
}

export interface PeerOptions {
  /** Left out for a site that is reached only through others. */
  readonly url?: string | undefined;
  /** What this site shows that one. */
  readonly token?: string | undefined;
  /** Names that it is known to export, for requests that name no site. */
  readonly exports?: readonly string[];
}

export interface Export {
  readonly name: string;
  readonly source: StreamSpec | JobSpec;
  /** Steps over a scan that stands for the source. */
  readonly plan: Step;
  /** The exported column that holds event time, if one does. */
  readonly time: string | undefined;
  readonly access: ExportOptions["access"];
}

export interface SiteSpec extends Required<Pick<SiteOptions, "name" | "groups" | "next">> {
  readonly exports: readonly Export[];
  readonly peers: ReadonlyMap<string, PeerOptions>;
  readonly timeoutMs: number;
  readonly queries: ReadonlyMap<string, JobSpec>;
}

const text = z.string();
const texts = z.array(z.string());
const source = z.union([z.instanceof(Flow), z.instanceof(Job)], { error: "expected a stream, a job or a flow" });
const access = z.union([z.literal("public"), texts.min(1)], { error: 'expected "public", or the names of groups' });
const peer = z.strictObject({ url: z.url({ protocol: /^https?$/ }), token: text, exports: texts }).partial();
const shape = z.strictObject({
  name: text,
  exports: z.array(z.strictObject({ name: text, from: source, access })).optional(),
  groups: z.record(text, z.array(text.optional())).optional(),
  peers: z.record(text, peer).optional(),
  next: texts.optional(),
  timeout: text.optional(),
  queries: z.record(text, z.instanceof(Flow, { error: "expected a stream or a flow" })).optional(),
});

/** Checks the config's `site` option, and fills in its defaults. */
export function siteSpec(options: SiteOptions, jobs: readonly JobSpec[]): SiteSpec {
  return within('"site"', () => {
    checkOptions(shape, options);
    const { name, exports = [], groups = {}, next = [], timeout = "10s" } = options;
    const peers = new Map(Object.entries(options.peers ?? {}));
    for (const site of [name, ...peers.keys()]) checkName(site, "site");
    checkUnique(
      exports.map((each) => each.name),
      "exports",
      "Give each its own name.",
    );
    for (const [site, { url }] of peers) {
      if (url !== undefined && /[?#@]/.test(url))
        throw invalid(
          `The address of peer "${site}" has a user, a query or a fragment.`,
          'Give only where it is served, and put its secret in "token".',
        );
    }
    for (const site of next)
      if (peers.get(site)?.url === undefined)
        throw invalid(`"next" names "${site}", which is not a peer with a url.`, 'Add it to "peers".');
    return {
      name,
      groups,
      next,
      peers,
      timeoutMs: parsePositiveDuration(timeout, '"timeout"'),
      exports: exports.map((each) => within(`export "${each.name}"`, () => exportOf(each, jobs, groups))),
      queries: new Map(
        Object.entries(options.queries ?? {}).map(([query, flow]) => [query, queryOf(query, flow as Flow<never>)]),
      ),
    };
  });
}

function exportOf({ name, from, access }: ExportOptions, jobs: readonly JobSpec[], groups: SiteSpec["groups"]): Export {
  checkName(name, "export");
  const plan = Flow.planOf((from instanceof Job ? from.results() : from) as Flow<never>);
  const { source, time } = traceOf(plan, jobs);
  const unknown = access === "public" ? undefined : access.find((group) => !Object.hasOwn(groups, group));
  if (unknown !== undefined) throw invalid(`There is no group "${unknown}".`, 'Give its tokens in "groups".');
  return { name, source, plan, time, access };
}

/** Where an export's rows come from, and what their event time is called after its steps. */
function traceOf(step: Step, jobs: readonly JobSpec[]): Pick<Export, "source" | "time"> {
  if (step.kind === "scan") return { source: step.stream, time: step.stream.time };
  if (step.kind === "table") {
    throw invalid(
      "It is a table, and other sites could not look up its earlier versions.",
      'To share its current rows, export a job of them, such as job("current-prices", prices).',
    );
  }
  if (step.kind === "results") {
    if (step.adjustments) throw invalid("It is a job's adjustments.", "Make a job of them, and export that.");
    const [mirror] = mirrorsIn([step]);
    if (mirror) return { source: mirror, time: mirror.plan.time };
    const source = jobs.find((job) => job === step.job);
    if (!source) throw invalid(`Job "${step.job.name}" is not in the config.`, 'Add it to "jobs".');
    return { source, time: Object.hasOwn(step.columns, "windowStart") ? "windowStart" : undefined };
  }
  if (step.kind !== "where" && step.kind !== "select")
    throw invalid(
      `It has a ${step.kind === "call" ? step.call.mode : step.kind} step.`,
      "Make that a job, and export the job.",
    );
  const { source, time } = traceOf(step.input, jobs);
  if (step.kind === "where" || time === undefined) return { source, time };
  const [kept] = Object.entries(step.values).find(([, value]) => value.kind === "column" && value.name === time) ?? [];
  if (kept !== undefined) return { source, time: kept };
  throw invalid(
    `It leaves out "${time}".`,
    "Select it too. Readers need each row's event time, so it can't be hidden.",
  );
}

/** A query asks a table's site for its rows, as it does a stream's, so it needs no copy and no run. */
const withoutMirrors = remembered((step: Step): Step => {
  if (step.kind !== "results" || !isMirror(step.job)) return withInputs(step, withoutMirrors);
  const { remote, columns, time } = step.job.plan;
  return exportScan(remote, columns, time);
});

function queryOf(name: string, flow: Flow<never>): JobSpec {
  const { declared } = job(name, flow).spec;
  const { spec } = job(name, new Flow(() => withoutMirrors(declared)));
  const [upstream] = upstreamJobsOf(spec.plan);
  if (upstream) throw invalid(`Query "${name}" reads the results of job "${upstream.name}".`, "Make it a job.");
  if (processesOf(spec.plan).length === 0) return spec;
  throw invalid(`Query "${name}" has a process step, whose state a query can't keep.`, "Make it a job.");
}
