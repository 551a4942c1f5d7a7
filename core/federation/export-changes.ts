import { invalid } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import { mapValues } from "../base/schema/data-type.ts";
import { coarsenRanges } from "../base/time/buckets.ts";
import { allTime, intersect, type Range, type Ranges, since, union } from "../base/time/ranges.ts";
import type { JobSpec } from "../builder/job.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { jobIn } from "../catalog/job/read.ts";
import { countResultChanges, resultChangesIn, resultsSource } from "../catalog/job/result-changes.ts";
import { startSeries } from "../catalog/job/transitions.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { sourceBuckets } from "../catalog/source-buckets.ts";
import { resultsStatus, wholeExtentOf } from "../engine/status.ts";
import { coversAllTime, outputCellAt } from "../operators/common/analysis/output-windows.ts";
import { planText } from "../operators/common/analysis/plan-text.ts";
import { newestOf } from "../scheduler/maintain-job.ts";
import { during, type Relation } from "../sql/text.ts";
import type { ScanTask, WriteTask } from "../storage/tasks/task.ts";
import { describeExport, exportRows, signature } from "./export-rows.ts";
import { type AnswerOf, type Changes, type QuestionOf, rangesMax, type StatusRanges } from "./messages.ts";
import type { Export } from "./site-spec.ts";
import { newestPart, oldestPart } from "./time-parts.ts";

// Serves an exported job to the mirrors at other sites, which update-mirror.ts keeps. It says at which times rows have
// changed, and gives the rows that there now are at those times. So nothing is kept here for a mirror that is away.

export function exportedJob({ name, source }: Export): JobSpec {
  if ("plan" in source) return source;
  throw invalid(
    `"${name}" is a stream, whose records are never revised, so it can't be read as a table.`,
    'Leave out "key".',
  );
}

/** Numbering its changes costs a job some work, so it begins only when the first mirror asks. */
export async function withSeries(catalog: Catalog, snapshot: Snapshot, { name }: JobSpec): Promise<Snapshot> {
  const entry = snapshot.get("job", name);
  if (!entry || entry.series !== undefined) return snapshot;
  return (await catalog.commit((draft) => startSeries(draft, name))).snapshot;
}

const atMost = (ranges: Ranges, count: number): Range[] => [...coarsenRanges(ranges, count)];

function changesAfter(snapshot: Snapshot, exported: Export, after: number): Changes {
  const job = exportedJob(exported);
  const { series, keptFrom } = jobIn(snapshot, job);
  const changes = resultChangesIn(snapshot, job.name, { from: after, to: Infinity });
  return {
    cursor: {
      series: signature(snapshot, "series", job.name, series),
      mapping: signature(snapshot, "mapping", planText(exported.plan)),
      count: countResultChanges(snapshot, job.name) ?? 0,
    },
    times: atMost(union(...changes.map(({ times }) => times)), limits.timeBucketsMax),
    byRecords: atMost(union(...changes.map(({ byRecords }) => byRecords)), limits.timeBucketsMax),
    keptFrom,
  };
}

/** What has changed, and the status that the job hands on to its readers. It reads only the catalog. */
export function exportChanges(snapshot: Snapshot, exported: Export, after: number): AnswerOf<"changes"> {
  const job = exportedJob(exported);
  const extent = wholeExtentOf(snapshot, job);
  const statuses = mapValues({ ...resultsStatus(snapshot, job), extent }, (ranges) => atMost(ranges, rangesMax));
  // The start of the window says all that the mirror needs, and no more of the records than the rows do.
  const newest = outputCellAt(job.plan, newestOf(snapshot, job)).from;
  return {
    ...describeExport(exported),
    coversAllTime: coversAllTime(job.plan),
    changes: changesAfter(snapshot, exported, after),
    statuses: statuses as StatusRanges,
    newest: Math.max(newest, allTime.from),
  };
}

/** The rows at the times that were asked for and those that have changed since, or at as many as fit one reply. */
export async function exportCopy(
  task: ScanTask & WriteTask,
  snapshot: Snapshot,
  exported: Export,
  { columns, after, times }: QuestionOf<"copy">,
): Promise<{ rows: Relation; answer: Omit<AnswerOf<"copy">, "rows"> }> {
  const changes = changesAfter(snapshot, exported, after);
  const asked = atMost(union(times, changes.times), limits.timeBucketsMax);
  const wanted = intersect(asked, since(changes.keptFrom));
  const buckets = sourceBuckets(snapshot, resultsSource(exported.source.name));
  // The newest rows matter most. The oldest go too, so that a head which keeps changing can't starve a long history.
  const half = limits.siteCopyRowsMax / 2;
  const sent = union(newestPart(buckets, wanted, half), oldestPart(buckets, wanted, half));
  const rows = await exportRows(task, snapshot, exported, { as: "", columns, times: sent });
  return { rows: during(rows, sent), answer: { changes, sent: [...sent] } };
}
