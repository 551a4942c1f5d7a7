import { conflict } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { RerunBasis, RerunReport } from "../../catalog/fleet-entries.ts";
import type { Extents } from "../../catalog/jobs/extents.ts";
import { addExtents } from "../../catalog/jobs/extents.ts";
import { jobIn } from "../../catalog/jobs/read.ts";
import { changeSlices } from "../../catalog/jobs/slices.ts";
import { newLease } from "../../catalog/leases.ts";
import { type Snapshot, timeOf } from "../../catalog/snapshot.ts";
import { affectedBy } from "../../operators/common/analysis/reach.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import type { OperatorState } from "../../operators/common/evaluation/operator-state.ts";
import { names } from "../../sql/text.ts";
import type { Task } from "../../storage/task.ts";
import { Announcer } from "../refresh/announcer.ts";
import {
  beforeAndAfter,
  type Computed,
  computeWhole,
  evaluationOf,
  publishWhole,
  replayAll,
} from "../refresh/compute.ts";
import { type Causes, planCauses } from "../refresh/plan-causes.ts";
import { StagedResults } from "../refresh/staged-results.ts";
import { currentEntry, makeCurrent } from "../refresh/versions.ts";
import { type Overtaken, planOvertaken } from "./overtaken.ts";
import type { RerunPlan } from "./plan-rerun.ts";
import type { RerunRequest } from "./rerun.ts";

interface Recomputed {
  readonly basis: RerunBasis;
  readonly results: readonly Computed[];
  readonly extents: Extents;
  readonly publication: StagedResults;
  readonly skipped: RerunPlan["skipped"];
  readonly operatorState: OperatorState;
  readonly replays: Evaluation["replays"];
}

/** The results with the overtaken times computed again. Those have a publication of their own, to be applied last. */
async function catchUp(
  task: Task,
  snapshot: Snapshot,
  job: JobSpec,
  { results, extents, operatorState, replays }: Recomputed,
  overtaken: readonly Overtaken[],
): Promise<Pick<Recomputed, "results" | "extents" | "publication">> {
  const publication = new StagedResults(task, job.name);
  const sessions = { extents: addExtents(jobIn(snapshot, job).extents, extents) };
  const replaced = union(...overtaken.map(({ times }) => times));
  const latest = results.map((computed) => ({ ...computed, times: subtract(computed.times, replaced) }));
  for (const { times, coverage, replayFrom } of overtaken) {
    const evaluation = { ...evaluationOf(task, snapshot, job, coverage, operatorState.fallbacks()), sessions, replays };
    if (replayFrom !== undefined) await replayAll(evaluation, operatorState, { since: replayFrom }, publication, 0);
    const computed = await computeWhole(evaluation, times);
    await publishWhole(job, publication, computed);
    latest.push(computed);
  }
  return { results: latest, extents: sessions.extents, publication };
}

/**
 * A re-run can get to new records before a refresh does, and effects must still hear of those. Where live results have
 * overtaken it they have heard already, and the skipped records that it went back for are its own.
 */
function causesOf(
  snapshot: Snapshot,
  job: JobSpec,
  { basis, skipped }: Recomputed,
  overtaken: readonly Overtaken[],
  extents: Extents,
): Causes {
  const skippedTimes = (stream: string): Ranges => union((skipped.get(stream) ?? []).map(({ times }) => times));
  const own = union(affectedBy(job.plan, skippedTimes, { extents }), ...overtaken.map(({ times }) => times));
  return planCauses(snapshot, job, {
    times: subtract(basis.times, own),
    coverage: basis.coverage,
    extents,
    isRerun: true,
  });
}

/** Puts a re-run's results in place of the published ones, with one commit. */
export async function swap(
  task: Task,
  job: JobSpec,
  request: RerunRequest,
  recomputed: Recomputed,
): Promise<RerunReport> {
  const { catalog, host } = task.runtime;
  const { basis, publication } = recomputed;
  const { coverage, times } = basis;
  // Live results wait from here to the swap, so that the difference is exactly what the swap does.
  const { snapshot: fenced, result: overtaken } = await catalog.commit((draft) => {
    request.workers?.guard(draft);
    if (jobIn(draft, job).version !== basis.version) currentEntry(draft, job);
    const overtaken = planOvertaken(draft, job, basis, addExtents(jobIn(draft, job).extents, recomputed.extents));
    makeCurrent(draft, job, request.rollback);
    const entry = jobIn(draft, job);
    draft.put("job", job.name, {
      ...entry,
      revision: entry.revision + 1,
      fence: newLease(task.id, host, timeOf(draft.stamp) + limits.fenceMs),
    });
    return overtaken;
  });
  try {
    const { results, extents, publication: newest } = await catchUp(task, fenced, job, recomputed, overtaken);
    const revision = jobIn(fenced, job).revision + 1;
    const report = { ...basis.report, ...(await countDifference(task, fenced, job, results)), dryRun: false };
    const announcer = new Announcer(task, fenced, job, publication, revision);
    const causes = causesOf(fenced, job, recomputed, overtaken, extents);
    for (const computed of results) await announcer.announce(computed, causes);
    await catalog.commit((draft) => {
      const entry = currentEntry(draft, job);
      if (entry.revision + 1 !== revision) throw conflict(`Another re-run of "${job.name}" swapped in first.`);
      publication.apply(draft);
      newest.apply(draft);
      request.workers?.end(draft, report);
      draft.put("job", job.name, {
        ...entry,
        revision,
        slices: overtaken.reduce(
          (slices, part) => changeSlices(slices, part.times, { coverage: part.coverage }),
          changeSlices(entry.slices, times, { version: job.version, coverage }),
        ),
        extents: addExtents(entry.extents, extents),
        rebuilding: subtract(entry.rebuilding, times),
        state:
          recomputed.replays.size > 0
            ? { version: job.version, coverage: overtaken[0]?.coverage ?? coverage, token: task.id }
            : undefined,
        fence: undefined,
      });
    });
    return report;
  } catch (error) {
    const lift = catalog.commit((draft) => {
      const entry = jobIn(draft, job);
      if (entry.fence?.owner === task.id) draft.put("job", job.name, { ...entry, fence: undefined });
    });
    // A fence that can't be lifted lapses, at once if this process ends.
    await lift.catch(() => {});
    throw error;
  }
}

export async function countDifference(
  task: Task,
  snapshot: Snapshot,
  job: JobSpec,
  results: readonly Computed[],
): Promise<Pick<RerunReport, "added" | "changed" | "removed">> {
  const sum = { added: 0, changed: 0, removed: 0 };
  const differs = [...names(job.plan.columns), "_time"]
    .map((name) => `a.${name} IS DISTINCT FROM b.${name}`)
    .join(" OR ");
  for (const computed of results) {
    const [before, after] = await beforeAndAfter(task, snapshot, job, computed);
    const [[added = 0, changed = 0, removed = 0] = []] =
      await task.sql.numbers(`SELECT count(*) FILTER (a._time IS NULL),
      count(*) FILTER (a._time IS NOT NULL AND b._time IS NOT NULL AND (${differs})), count(*) FILTER (b._time IS NULL)
      FROM ${before} a FULL JOIN ${after} b ON a._id = b._id`);
    sum.added += added;
    sum.changed += changed;
    sum.removed += removed;
  }
  return sum;
}
