import { describeType, type Schema, sameType, typeIn } from "../../../base/schema/data-type.ts";
import { formatRange } from "../../../base/time/instant.ts";
import { allTime, hull, intersect, type Ranges, subtract, union } from "../../../base/time/ranges.ts";
import type { JobSpec } from "../../../builder/job.ts";
import { jobIn } from "../../../catalog/job/read.ts";
import { sealedTimesIn } from "../../../catalog/job/seal.ts";
import { claimOf } from "../../../catalog/job/sink-claims.ts";
import { schemaIn } from "../../../catalog/schemas.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import type { JobPlan } from "../../../operators/common/evaluation/evaluation.ts";
import type { SinkConnector } from "../../../ports/sink.ts";
import { differences } from "../../../sql/differences.ts";
import type { Relation } from "../../../sql/text.ts";
import { layersOf, readResults } from "../../../storage/results/read-results.ts";
import type { ReadTask } from "../../../storage/tasks/task.ts";
import { floatNoise } from "../../publish/earlier-evaluations.ts";
import { inputStatus, jobStatus, wholeExtentOf } from "../../status.ts";
import type { OldJob } from "./old-job.ts";

/** Why a takeover can't go ahead. */
export interface Obstacle {
  readonly problem: string;
  readonly remedy: string;
}

/** What the readers of some sinks would lose by a takeover, if anything. Waiting mends none of it. */
export function lossBy(
  snapshot: Snapshot,
  job: JobSpec,
  old: OldJob,
  sinks: readonly SinkConnector<never>[],
): Obstacle | undefined {
  const refilled = sinks.filter(({ effect }) => !effect);
  if (refilled.length === 0) return lostSeal(snapshot, job, old);
  // A job that has had the sinks before only brings back the columns that their readers had then.
  const isGoingBack = refilled.every(({ name }) => claimOf(snapshot, job.name, name).movedAt !== undefined);
  return (
    (isGoingBack ? undefined : lostColumn(snapshot, job, old)) ??
    lostRows(snapshot, job, old) ??
    lostSeal(snapshot, job, old)
  );
}

function lostColumn(snapshot: Snapshot, job: JobSpec, old: OldJob): Obstacle | undefined {
  for (const [name, type] of Object.entries(old.columns ?? storedColumns(snapshot, old.name))) {
    const now = typeIn(job.plan.columns, name);
    if (now && sameType(now, type)) continue;
    return {
      problem: `Column "${name}" is ${describeType(type)} in "${old.name}", and ${now ? `${describeType(now)} in` : "missing from"} "${job.name}".`,
      remedy: "Give the new job that column as it was, or add --force if no reader depends on it.",
    };
  }
  return undefined;
}

function storedColumns(snapshot: Snapshot, job: string): Schema {
  const endOf = ({ ranges }: { readonly ranges: Ranges }): number => ranges.at(-1)?.to ?? allTime.from;
  const [newest] = layersOf(snapshot, { job, name: "rows" }, [allTime]).sort((a, b) => endOf(b) - endOf(a));
  return newest ? schemaIn(snapshot, newest.schema) : {};
}

/** A sink keeps the rows that have passed its job's `keep`, so those count too. */
function lostRows(snapshot: Snapshot, job: JobSpec, old: OldJob): Obstacle | undefined {
  const everything = wholeExtentOf(snapshot, job);
  const { gaps, extents } = jobIn(snapshot, old);
  const lackedBefore = union(gaps, inputStatus(snapshot, old.plan, extents).gap);
  const lost = subtract(intersect(jobStatus(snapshot, job).gap, everything), lackedBefore);
  if (lost.length === 0) return undefined;
  return {
    problem: `Job "${job.name}" is a gap ${during(lost)}, where "${old.name}" may have delivered rows that would be deleted.`,
    remedy: 'Lengthen its "keep" or give it the records that it lacks, or add --force to lose those rows.',
  };
}

function lostSeal(snapshot: Snapshot, job: JobSpec, old: OldJob): Obstacle | undefined {
  const [last] = subtract(sealedTimesIn(snapshot, old.name), sealedTimesIn(snapshot, job.name)).slice(-1);
  if (!last) return undefined;
  const { to } = formatRange(last);
  return {
    problem: `The rows of "${old.name}" before ${to} are sealed, and would be replaced by rows that are not.`,
    remedy: `Compare the two jobs there, and run "continuum seal ${job.name} --to ${to}". Or add --force.`,
  };
}

/** A job that is sealed later than another has the late records that became the other's adjustments. */
export async function changedSealedRows(
  task: ReadTask,
  snapshot: Snapshot,
  job: JobSpec,
  old: OldJob,
): Promise<Obstacle | undefined> {
  const { seal } = jobIn(snapshot, old);
  const times = sealedTimesIn(snapshot, old.name);
  if (!seal || times.length === 0) return undefined;
  const columns = schemaIn(snapshot, seal.schema);
  const rowsOf = ({ name }: JobPlan): Promise<Relation> =>
    readResults(task, snapshot, { job: name, name: "rows", columns }, times);
  const differs = ["a._id IS DISTINCT FROM b._id", ...differences(columns, "a", "b", floatNoise)].join(" OR ");
  const [[count = 0] = []] = await task.sql.numbers(
    `SELECT count(*) FROM ${await rowsOf(old)} a FULL JOIN ${await rowsOf(job)} b ON a._id = b._id WHERE ${differs}`,
  );
  if (count === 0) return undefined;
  const { to } = formatRange(times[0] ?? allTime);
  return {
    problem: `Job "${job.name}" differs from the sealed rows of "${old.name}", in ${count} of them.`,
    remedy: `See them with "continuum diff ${job.name} ${old.name} --to ${to}", and add --force to replace them. Any adjustments that were billed for them are then in the rows too.`,
  };
}

function during(times: Ranges): string {
  const { from, to } = formatRange(hull(times)[0] ?? allTime);
  return `from ${from} to ${to}`;
}
