import type { Clock } from "../../core/base/clock.ts";
import { invalid } from "../../core/base/errors.ts";
import { parseBounds, parseInstant } from "../../core/base/time/instant.ts";
import { allTime, overlaps } from "../../core/base/time/ranges.ts";
import type { JobSpec } from "../../core/builder/job.ts";
import { parsePartitionKey } from "../../core/catalog/offsets.ts";
import type { Snapshot } from "../../core/catalog/snapshot.ts";
import type { Hole } from "../../core/catalog/stream/entries.ts";
import { acceptHoles } from "../../core/catalog/stream/transitions.ts";
import type { Store } from "../../core/ports/store.ts";
import { catalogReport, segmentReports } from "../../core/serving/reports/catalog-report.ts";
import { icebergReport } from "../../core/serving/reports/iceberg-report.ts";
import { joinPage, keyRecords } from "../../core/serving/reports/join-records.ts";
import { type Side, sidesOf } from "../../core/serving/reports/join-sides.ts";
import { inspection } from "../../core/serving/reports/join-states.ts";
import { joinSummary } from "../../core/serving/reports/join-summary.ts";
import { lookupRecords } from "../../core/serving/reports/lookup-records.ts";
import { checkLimit } from "../../core/serving/reports/query.ts";
import { jobRejects, streamRejects } from "../../core/serving/reports/rejects-report.ts";
import type { CatalogReport, JoinSummary, JoinsReport } from "../../core/serving/reports/reports.ts";
import { withSinkRejects } from "../../core/serving/reports/sink-rejects-report.ts";
import { chooseStep, stateReport } from "../../core/serving/reports/state-report.ts";
import { jobReport, streamReport } from "../../core/serving/reports/status-report.ts";
import type { StorageTask } from "../../core/storage/tasks/task.ts";
import type { Continuum, JoinsOptions } from "../continuum.ts";
import type { OpenProject } from "../open-project.ts";

function checkChoice(value: string | undefined, option: string, choices: readonly string[]): void {
  if (value !== undefined && !choices.includes(value))
    throw invalid(`"${option}" is "${value}".`, `Use one of: ${choices.join(", ")}.`);
}

const bucketsMax = 1000;

/** One of three reports: a summary of each join, a page of records, or all the records of one key. */
async function joinsReport(task: StorageTask, job: JobSpec, options: JoinsOptions, clock: Clock): Promise<JoinsReport> {
  const { join, side, state, key, limit = 100, after, buckets } = options;
  if (buckets !== undefined && !(Number.isInteger(buckets) && buckets >= 1 && buckets <= bucketsMax))
    throw invalid(`"buckets" is ${buckets}.`, `Give a whole number from 1 to ${bucketsMax}.`);
  checkLimit(limit);
  checkChoice(side, "side", ["left", "right"]);
  checkChoice(state, "state", ["matched", "pending", "expired"]);
  const steps = join === undefined && job.joins.length > 0 ? job.joins : [chooseStep(job, job.joins, "join", join)];
  const times = [parseBounds(options, clock.now())];
  const evaluation = await inspection(task, job);

  if (options.summary) {
    const joins: JoinSummary[] = [];
    for (const step of steps) joins.push(await joinSummary(evaluation, step, times, buckets));
    return { joins };
  }

  const isOnSide = (each: { readonly side: string }): boolean => side === undefined || each.side === side;
  if (key === undefined)
    return joinPage(evaluation, steps.flatMap<Side>(sidesOf).filter(isOnSide), { times, state, limit, after });

  const step = chooseStep(job, job.joins, "join", join);
  const records = await (step.kind === "lookup"
    ? lookupRecords(evaluation, step, key, times, limit)
    : keyRecords(evaluation, step, key, times, limit));
  return {
    records: records.filter((record) => isOnSide(record) && (state === undefined || record.state === state)),
    next: null,
  };
}

function jobCatalog(snapshot: Snapshot, store: Store, job: JobSpec): CatalogReport {
  const iceberg = icebergReport(snapshot, store, job);
  if (iceberg) return { ranges: [], holes: [], iceberg };
  throw invalid(`Job "${job.name}" has no Iceberg table yet.`, 'Run "continuum run --once" to publish it.');
}

export function inspections(
  project: OpenProject,
): Pick<Continuum, "status" | "catalog" | "joins" | "rejects" | "state"> {
  const { runtime } = project;
  const { catalog, clock } = runtime;
  return {
    status: () =>
      project.withRetries("reading the catalog", undefined, async () => {
        const snapshot = await catalog.snapshot();
        return {
          jobs: project.jobs.map((job) => jobReport(runtime, snapshot, job)),
          streams: project.streams.map((stream) => streamReport(runtime, snapshot, stream)),
        };
      }),

    catalog: (named, options = {}) =>
      project.withRetries("reading the catalog", undefined, async () => {
        // All that there is to say of a job is where its Iceberg table is.
        const source = project.iceberg ? project.source(named) : project.stream(named);
        if ("plan" in source) return jobCatalog(await catalog.snapshot(), runtime.store, source);
        const { name } = source;
        const range = parseBounds(options, clock.now());
        if (options.accept) {
          const isEverything = options.from === undefined && options.to === undefined;
          const isChosen = ({ times, lane }: Hole): boolean => {
            const { partition } = parsePartitionKey(lane);
            return (isEverything || overlaps([times], [range])) && partition === (options.partition ?? partition);
          };
          await catalog.commit((draft) => acceptHoles(draft, name, isChosen));
        }
        const snapshot = await catalog.snapshot();
        const iceberg = icebergReport(snapshot, runtime.store, source);
        return {
          ...(await catalogReport(runtime.tasks.pages, snapshot, name, range)),
          ...(iceberg && { iceberg }),
          ...(options.files && {
            files: await segmentReports(runtime.tasks.pages, snapshot, runtime.store, name, range),
          }),
        };
      }),

    joins: (named, options = {}) =>
      project.task("inspecting joins", undefined, async (task) =>
        joinsReport(task, project.job(named), options, clock),
      ),

    rejects: (named, options = {}) =>
      project.task("listing rejects", undefined, async (task) => {
        const source = project.source(named);
        const { limit = 1000 } = options;
        checkLimit(limit);
        if ("plan" in source) {
          const range = parseBounds(options, clock.now());
          return withSinkRejects(task, source, range, limit, await jobRejects(task, source, range, limit));
        }
        if (options.from === undefined && options.to === undefined) return streamRejects(task, source, limit);
        throw invalid("A stream's rejects have no event time.", 'Leave out "from" and "to".');
      }),

    state: (named, { key, at, step } = {}) =>
      project.task("reading state", undefined, (task) =>
        stateReport(
          task,
          project.job(named),
          step,
          key,
          at === undefined ? allTime.to : parseInstant(at, clock.now(), '"at"') + 1,
        ),
      ),
  };
}
