import { overlaps, type Range, subtract } from "../../../base/time/ranges.ts";
import type { JobSpec } from "../../../builder/job.ts";
import type { Coverage } from "../../../catalog/entries.ts";
import { changesAfter } from "../../../catalog/job/outbox.ts";
import { jobIn } from "../../../catalog/job/read.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import type { JobPlan } from "../../../operators/common/evaluation/evaluation.ts";
import { stalenessOf } from "../../staleness.ts";
import { currentCoverage, inputStatus } from "../../status.ts";
import type { Obstacle } from "./losses.ts";
import type { OldJob } from "./old-job.ts";

// A takeover waits a little for each of these beside a live run, which mends them by itself.

const catchUp = 'Let a run catch up, such as "continuum run --once", and try again.';

/** Whether a job's results lack some of the records that had been read by a stamp. */
export function lagBehind(snapshot: Snapshot, job: JobPlan, stamp: number): Obstacle | undefined {
  const now = currentCoverage(snapshot, job);
  const isCaughtUp = stalenessOf(snapshot, job.plan, jobIn(snapshot, job), now).every(
    ({ slice, stale, frozen }) => (slice.coverage?.stamp ?? 0) >= stamp || subtract(stale, frozen).length === 0,
  );
  if (isCaughtUp) return undefined;
  return {
    problem: `Job "${job.name}" is not caught up: its results lack records that have been read.`,
    remedy: catchUp,
  };
}

/** Whether the new job waits for a backlog that the old one doesn't. */
export function unreadBacklog(snapshot: Snapshot, job: JobSpec, old: OldJob): Obstacle | undefined {
  const partialOf = (each: JobPlan) => inputStatus(snapshot, each.plan, jobIn(snapshot, each).extents).partial;
  if (partialOf(job).length === 0 || partialOf(old).length > 0) return undefined;
  return { problem: `Job "${job.name}" is not caught up: some of its records are still unread.`, remedy: catchUp };
}

/** Whether one job's results lack records that another's include at the same times. */
export function isBehind(snapshot: Snapshot, job: JobPlan, other: JobPlan): boolean {
  // A stored plan lacks the columns by which saved partials are found.
  const entry = { ...jobIn(snapshot, job), saved: undefined };
  const lacks = (coverage: Coverage, times: Range): boolean =>
    stalenessOf(snapshot, job.plan, entry, coverage).some(
      ({ slice, stale, frozen }) =>
        (slice.coverage?.stamp ?? 0) < coverage.stamp && overlaps(subtract(stale, frozen), [times]),
    );
  return jobIn(snapshot, other).slices.some((slice) => slice.coverage && lacks(slice.coverage, slice));
}

/**
 * An effect is called for the old job's changes up to the takeover, and for the new job's from then on. So if the old job is
 * behind and no run has it, nothing would call the effect for the records that only the new one has.
 */
export function callsInBetween(job: JobSpec, old: OldJob): Obstacle {
  return {
    problem: `Job "${old.name}" is behind "${job.name}", so its effects would never be called for the records in between.`,
    remedy: "Let a run with both jobs catch up and try again, or add --force to miss those calls.",
  };
}

/** Whether an effect has calls to make for the old job, which nothing is making. */
export function stuckCalls(snapshot: Snapshot, old: string, effect: string, isFed: boolean): Obstacle | undefined {
  const entry = snapshot.get("sink", effect, old);
  if (!entry || (isFed && !entry.failure)) return undefined;
  if (!entry.memory?.due && changesAfter(snapshot, old, entry.cursor.revision).length === 0) return undefined;
  return {
    problem: `Effect "${effect}" has calls waiting for job "${old}"${entry.failure ? `, and is failing: ${entry.failure.message}` : "."}`,
    remedy: "Let a run make them and try again, or add --force to miss them.",
  };
}
