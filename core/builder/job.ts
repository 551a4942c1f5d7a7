import { z } from "zod";
import { checkName, checkOptions, within } from "../base/check-options.ts";
import { invalid } from "../base/errors.ts";
import { fingerprint } from "../base/fingerprint.ts";
import { limits } from "../base/limits.ts";
import type { CheckedDuration } from "../base/time/checked-duration.ts";
import { type Duration, foreverMs, parseDuration, parsePositiveDuration } from "../base/time/duration.ts";
import { coversAllTime } from "../operators/common/analysis/output-windows.ts";
import { planText } from "../operators/common/analysis/plan-text.ts";
import { prepareChecks } from "../operators/common/analysis/prepare-checks.ts";
import { prune } from "../operators/common/analysis/prune.ts";
import { stepsOf, upstreamJobsOf } from "../operators/common/analysis/tree.ts";
import type { JoinStep } from "../operators/join/step.ts";
import type { LookupStep } from "../operators/lookup/step.ts";
import { adjustmentsStep, resultsStep } from "../operators/results/step.ts";
import type { Step } from "../operators/step.ts";
import type { SinkConnector } from "../ports/sink.ts";
import { checkCanComplete, checkHistoryIsKept } from "./check-endless.ts";
import { Flow } from "./flow.ts";

/** Results younger than `age` follow their input within `every`. Leave `age` out for all the rest. */
export interface FreshnessLevel<D extends Duration = Duration> {
  readonly age?: CheckedDuration<D>;
  readonly every: CheckedDuration<D>;
}

export interface JobOptions<R, D extends Duration = Duration> {
  /** By default at once for the last hour, and 5 s for the rest. */
  readonly freshness?: readonly FreshnessLevel<D>[];
  /** How far back to keep results, from the time that most of the latest records have reached. By default, for ever. */
  readonly keep?: CheckedDuration<D>;
  /** Change it when imported code changes, which the job's fingerprint can't see. */
  readonly version?: string | number;
  /** What a new version does with complete results: leave them `outdated` (the default), or recompute them. */
  readonly onChange?: "keep" | "rebuild";
  readonly sinks?: readonly SinkConnector<R>[];
  /** The name of an older job. The sinks that both have stand by in this one until `takeover` moves them. */
  readonly replaces?: string;
  /** In a fleet, split its live work by key among this many workers. It changes no result. */
  readonly shards?: number;
  /** Seals each window by itself, once the frontier is this far past the point at which it became complete. */
  readonly seal?: { readonly after: CheckedDuration<D> };
}

/** A line of a job's adjustments: a row that is taken back, with a `sign` of -1, or given anew, with a `sign` of 1. */
export type Adjustment<R> = Omit<R, "sign" | "cause"> & { sign: number; cause: string };

/** A `FreshnessLevel`, in milliseconds. */
export interface Level {
  readonly ageMs: number;
  readonly everyMs: number;
}

/** A job as the engine sees it: checked, with its defaults filled in. */
export interface JobSpec {
  readonly name: string;
  /** The steps as the user wrote them. */
  readonly declared: Step;
  /** The steps as they are computed. */
  readonly plan: Step;
  /** The job's joins with all of their columns, some of which `plan` may have pruned. */
  readonly joins: readonly (JoinStep | LookupStep)[];
  readonly version: string;
  /** The freshness levels, youngest first. The last has no end. */
  readonly levels: readonly Level[];
  readonly keepMs: number | undefined;
  readonly rebuild: boolean;
  readonly sealAfterMs: number | undefined;
  readonly shards: number;
  readonly replaces?: string | undefined;
  readonly sinks: readonly SinkConnector<never>[];
}

export class Job<R = unknown> {
  /** Carries the row's type for the compiler. It is never set. */
  declare readonly row?: R;
  readonly name: string;
  /** @internal */
  readonly spec: JobSpec;

  /** @internal */
  constructor(spec: JobSpec) {
    this.name = spec.name;
    this.spec = spec;
  }

  /** Its stored rows, for another job to build on. That job follows every change of them, and needs no records. */
  // The row's type comes from `this`, so that any job is still a `Job<unknown>`, as a config's list needs.
  results<Row>(this: Job<Row>): Flow<Row> {
    return new Flow(() => resultsStep(this.spec));
  }

  /**
   * What has changed at its sealed times, for another job to build on. Each line has the first time that was not sealed when
   * the change was found, so it falls in exactly one later period. Its `cause` is "records" or "code".
   */
  adjustments<Row>(this: Job<Row>): Flow<Adjustment<Row>> {
    if (this.spec.plan.kind !== "mirror") return new Flow(() => adjustmentsStep(this.spec));
    throw invalid(
      `"${this.name}" is a copy of another site's table, and has no adjustments of its own.`,
      "Make a job of the adjustments at that site, and export that.",
    );
  }
}

const shape = z.strictObject({
  freshness: z
    .array(z.strictObject({ age: z.string().optional(), every: z.string() }))
    .min(1)
    .optional(),
  keep: z.string().optional(),
  version: z.union([z.string(), z.number()]).optional(),
  onChange: z.enum(["keep", "rebuild"]).optional(),
  shards: z.int().min(1).max(limits.shardsMax).optional(),
  seal: z.strictObject({ after: z.string() }).optional(),
  replaces: z.string().optional(),
  sinks: z.array(z.looseObject({ kind: z.literal("sink"), name: z.string() })).optional(),
});

/** How often results that are older than every level are refreshed, unless a level is slower still. */
const restEveryMs = 5000;

export function job<R, D extends Duration = Duration>(
  name: string,
  flow: Flow<R>,
  options: JobOptions<NoInfer<R>, D> = {},
): Job<R> {
  checkName(name, "job");
  return within(`Job "${name}"`, () => {
    checkOptions(shape, options);
    const plan = Flow.planOf(flow);
    const sinks = options.sinks ?? [];
    const keepMs = options.keep === undefined ? undefined : parsePositiveDuration(options.keep, '"keep"');
    checkPlan(plan);
    checkNoCircle(name, plan);
    if (options.replaces !== undefined && checkName(options.replaces, "job") === name)
      throw invalid("It replaces itself.", 'Give the new version another name, and the old name as "replaces".');
    if (options.seal && coversAllTime(plan))
      throw invalid(
        "Its rows cover all time, so they never settle, and can't be sealed.",
        "Give its aggregate a window.",
      );
    if (options.seal) checkCanComplete(plan, "can't be sealed");
    for (const sink of sinks)
      if (sink.when === "complete") checkCanComplete(plan, `sink "${sink.name}" would never be given one`);
    checkUnique(
      sinks.map((sink) => sink.name),
      "sinks",
      'Give each its own "name".',
    );
    return new Job({
      name,
      declared: plan,
      plan: prepareChecks(prune(plan)),
      joins: stepsOf(prepareChecks(plan)).filter((step) => step.kind === "join" || step.kind === "lookup"),
      version: fingerprint(JSON.stringify([planText(plan), options.version])),
      levels: levelsOf(options.freshness ?? [{ age: "1h", every: "0ms" }]),
      keepMs,
      rebuild: options.onChange === "rebuild",
      sealAfterMs: options.seal && parseDuration(options.seal.after, '"seal.after"'),
      shards: options.shards ?? 1,
      replaces: options.replaces,
      sinks,
    });
  });
}

function levelsOf(freshness: readonly FreshnessLevel[]): Level[] {
  checkUnique(
    freshness.map(({ age }) => age ?? "the rest"),
    "freshness levels",
    "Give each its own age.",
  );
  const levels = freshness.map(({ age, every }) => ({
    ageMs: age === undefined ? foreverMs : parsePositiveDuration(age, '"age" of a freshness level'),
    everyMs: parseDuration(every, '"every" of a freshness level'),
  }));
  const rest = { ageMs: foreverMs, everyMs: Math.max(restEveryMs, ...levels.map((level) => level.everyMs)) };
  if (!levels.some((level) => level.ageMs === foreverMs)) levels.push(rest);
  return levels.sort((a, b) => a.ageMs - b.ageMs);
}

function checkPlan(plan: Step): void {
  const steps = stepsOf(plan);
  const named = steps.filter((step) => step.kind === "join" || step.kind === "lookup" || step.kind === "process");
  checkUnique(
    named.map((step) => step.name),
    "joins or process steps",
    "Give each its own name.",
  );
  checkHistoryIsKept(plan);
}

/** Jobs read each other by name, so a job must not come after an earlier one that has its name. */
function checkNoCircle(name: string, plan: Step, path: readonly string[] = [name]): void {
  for (const upstream of upstreamJobsOf(plan)) {
    const longer = [...path, upstream.name];
    if (upstream.name === name) {
      throw invalid(
        `It reads its own results, in a circle: ${longer.map((each) => `"${each}"`).join(" reads ")}.`,
        "Give the later job a name of its own.",
      );
    }
    checkNoCircle(name, upstream.plan, longer);
  }
}

export function checkUnique(names: readonly string[], what: string, remedy: string): void {
  const twice = names.find((name, at) => names.indexOf(name) !== at);
  if (twice !== undefined) throw invalid(`Two ${what} are both "${twice}".`, remedy);
}
