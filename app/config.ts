import { z } from "zod";
import type { Budget } from "../core/base/budget.ts";
import { checkOptions, within } from "../core/base/check-options.ts";
import { invalid } from "../core/base/errors.ts";
import { limits } from "../core/base/limits.ts";
import { parseBytes } from "../core/base/schema/bytes.ts";
import type { CheckedDuration } from "../core/base/time/checked-duration.ts";
import { type Duration, parsePositiveDuration } from "../core/base/time/duration.ts";
import { Flow } from "../core/builder/flow.ts";
import { checkUnique, Job, type JobSpec } from "../core/builder/job.ts";
import { inReadingOrder, mirrorsIn } from "../core/builder/job-graph.ts";
import { Stream } from "../core/builder/stream.ts";
import { type SiteOptions, type SiteSpec, siteSpec } from "../core/federation/site-spec.ts";
import { type ExportName, exportText } from "../core/federation/sources.ts";
import type { IcebergSettings } from "../core/iceberg/tables.ts";
import { streamsOf } from "../core/operators/common/analysis/tree.ts";
import type { StreamSpec } from "../core/plan/stream-spec.ts";
import type { CatalogDatabase } from "../core/ports/catalog-database.ts";
import type { Connector } from "../core/ports/connector.ts";
import type { Executor } from "../core/ports/executor.ts";
import type { Log } from "../core/ports/log.ts";
import type { Store } from "../core/ports/store.ts";
import { type BudgetOptions, budgetOf } from "../core/serving/budget/budget.ts";

export interface Config<D extends Duration = Duration> {
  readonly jobs?: readonly Job[];
  /** Streams and tables that no job reads. */
  readonly streams?: readonly Pick<Stream<never>, "name" | "spec">[];
  /** By default each of these is embedded, in `directory`. */
  readonly log?: Connector<"log", Log>;
  readonly store?: Connector<"store", Store>;
  readonly catalog?: Connector<"catalog", CatalogDatabase>;
  /** With `temporal()`, work is spread over a fleet of workers. */
  readonly executor?: Connector<"executor", Executor>;
  /** Where local data goes: `.continuum` beside the config by default. */
  readonly directory?: string;
  /** What queries, reads and operator state may use, such as "4GiB". Past it, work spills to disk. 1 GiB by default. */
  readonly memory?: string | number;
  /** Disk for local copies of segments. 10 GiB by default. */
  readonly cache?: string | number;
  /** Threads for queries. By default, one for each core. */
  readonly threads?: number;
  readonly views?: {
    /** How long a live view stays in memory after it was last asked about. 5 minutes by default. */
    readonly idle?: CheckedDuration<D>;
    /** What a process's live views may use. One that needs more is stopped. */
    readonly budget?: BudgetOptions<D>;
  };
  /** Publishes each stream, table and job as an Iceberg table in the store. */
  readonly iceberg?:
    | boolean
    | {
        /** How often a live run publishes a table that has changed. 1 minute by default. */
        readonly every?: CheckedDuration<D>;
        /** How long a snapshot can still be read after a newer one has replaced it. 1 hour by default. */
        readonly keep?: CheckedDuration<D>;
      };
  /** What other projects may read of this one, and where this one finds theirs. */
  readonly site?: SiteOptions<D>;
  /** For `serve` and `run --port`. */
  readonly http?: {
    /** With any, each request needs one as a bearer token. Without, only loopback can be listened on. */
    readonly tokens?: { readonly [Role in "read" | "admin"]?: readonly (string | undefined)[] };
    /** How long work may fail, or wait with no progress, before `/healthz` fails. 2 minutes by default. */
    readonly stuckAfter?: CheckedDuration<D>;
    /** What requests for rows, other sites' among them, may use. One that needs more is refused. */
    readonly budget?: BudgetOptions<D>;
  };
}

/** A config after it has been checked, with its defaults filled in and its sizes and durations as numbers. */
export interface Settings {
  /** With the mirrors of other sites' tables. Each comes after the jobs that it reads. */
  readonly jobs: readonly JobSpec[];
  readonly streams: readonly StreamSpec[];
  readonly memoryBytes: number;
  readonly cacheBytes: number;
  readonly viewIdleMs: number;
  readonly viewBudget: Budget;
  readonly requestBudget: Budget;
  readonly stuckMs: number;
  readonly iceberg: IcebergSettings | undefined;
  readonly site: SiteSpec | undefined;
  readonly tokens: NonNullable<NonNullable<Config["http"]>["tokens"]>;
}

const connector = (kind: string): z.ZodType => z.looseObject({ kind: z.literal(kind) }).optional();
const bytes = z.union([z.string(), z.number()]).optional();
// A token that is unset is refused only when a server starts, so that other commands need no secrets.
const tokens = z.array(z.string().optional()).optional();
const budget = z.strictObject({ memory: bytes, disk: bytes, time: z.string().optional() }).optional();
const shape = z.strictObject({
  jobs: z.array(z.instanceof(Job, { error: "expected a job made with job(name, flow)" })).optional(),
  streams: z
    .array(z.instanceof(Stream, { error: "expected a stream made with stream(name, options), or a table" }))
    .optional(),
  log: connector("log"),
  store: connector("store"),
  catalog: connector("catalog"),
  executor: connector("executor"),
  directory: z.string().optional(),
  memory: bytes,
  cache: bytes,
  threads: z.int().min(1).optional(),
  iceberg: z
    .union([z.boolean(), z.strictObject({ every: z.string().optional(), keep: z.string().optional() })], {
      error: 'expected true, or options such as { every: "1m", keep: "1h" }',
    })
    .optional(),
  site: z.looseObject({}).optional(),
  views: z.strictObject({ idle: z.string().optional(), budget }).optional(),
  http: z
    .strictObject({
      tokens: z.strictObject({ read: tokens, admin: tokens }).optional(),
      stuckAfter: z.string().optional(),
      budget,
    })
    .optional(),
});

/** Checks a project's config. It connects to nothing. */
export function defineConfig<D extends Duration = Duration>(config: Config<D>): Config {
  settingsOf(config);
  return config;
}

export function settingsOf(config: Config): Settings {
  return within("The config", () => {
    checkOptions(shape, config);
    const listed = (config.jobs ?? []).map(({ spec }) => spec);
    const declared = (config.streams ?? []).map((stream) => Flow.planOf(stream as Stream<never>));
    const site = config.site && siteSpec(config.site, listed);
    const mirrors = mirrorsIn([...[...listed, ...(site?.exports ?? [])].map(({ plan }) => plan), ...declared]);
    const jobs = inReadingOrder([...mirrors, ...listed]);
    const streams = [
      ...new Set([
        ...jobs.flatMap(({ plan }) => streamsOf(plan)),
        ...declared.flatMap((plan) => streamsOf(plan)),
        ...(site ? localStreamsOf(site) : []),
      ]),
    ];
    for (const { remote } of [...streams, ...mirrors.map(({ plan }) => plan)]) checkSource(remote, site);
    if (streams.length === 0 && !site)
      throw invalid("It has no jobs and no streams.", "List them: defineConfig({ jobs: [myJob] }).");
    // Names are compared in lower case, since a name becomes a folder, and some disks ignore letter case.
    checkUnique(
      [...mirrors, ...listed, ...streams, ...(site?.queries.values() ?? [])].map(({ name }) => name.toLowerCase()),
      "jobs or streams",
      "Define each once, with a name of its own.",
    );
    const memoryBytes = parseBytes(config.memory ?? limits.memoryBytesDefault, '"memory"');
    return {
      jobs,
      streams,
      site,
      memoryBytes,
      cacheBytes: parseBytes(config.cache ?? limits.cacheBytesDefault, '"cache"'),
      viewIdleMs: parsePositiveDuration(config.views?.idle ?? `${limits.viewIdleMsDefault}ms`, '"views.idle"'),
      viewBudget: budgetOf("views", config.views?.budget, memoryBytes),
      requestBudget: budgetOf("http", config.http?.budget, memoryBytes),
      stuckMs: parsePositiveDuration(config.http?.stuckAfter ?? "2m", '"http.stuckAfter"'),
      iceberg: icebergSettingsOf(config),
      tokens: config.http?.tokens ?? {},
    };
  });
}

function icebergSettingsOf({ iceberg }: Config): IcebergSettings | undefined {
  if (!iceberg) return undefined;
  const { every, keep } = iceberg === true ? {} : iceberg;
  return {
    everyMs: parsePositiveDuration(every ?? `${limits.icebergEveryMsDefault}ms`, '"iceberg.every"'),
    keepMs: parsePositiveDuration(keep ?? `${limits.icebergKeepMsDefault}ms`, '"iceberg.keep"'),
  };
}

/** The streams that a site exports, and those of its own that its queries read. */
function localStreamsOf({ exports, queries }: SiteSpec): StreamSpec[] {
  return [
    ...exports.flatMap(({ source }) => ("plan" in source ? [] : [source])),
    ...[...queries.values()].flatMap(({ plan }) => streamsOf(plan).filter(({ remote }) => !remote)),
  ];
}

function checkSource(remote: ExportName | undefined, site: SiteSpec | undefined): void {
  if (remote && !site)
    throw invalid(`It reads "${exportText(remote)}", and has no "site".`, "Add one, with that site among its peers.");
}
