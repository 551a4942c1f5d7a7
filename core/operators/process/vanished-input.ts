import { allTime, intersect, overlaps, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { Coverage } from "../../catalog/entries.ts";
import type { Extents } from "../../catalog/jobs/extents.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { StreamTimes } from "../../catalog/streams/coverage.ts";
import { changedBetween } from "../../catalog/streams/coverage.ts";
import { expiredTimes, vanishedTimes } from "../../catalog/streams/holes.ts";
import { streamIn } from "../../catalog/streams/read.ts";
import type { Changes } from "../../sql/changes.ts";
import { signed, withSign } from "../../sql/changes.ts";
import { during, type Relation, unionAll } from "../../sql/text.ts";
import { analysisOf } from "../analyse.ts";
import { affectedBy } from "../common/analysis/reach.ts";
import { inputsOf, processesOf } from "../common/analysis/tree.ts";
import { changedTimes, type Evaluation } from "../common/evaluation/evaluation.ts";
import { rowsOf } from "../evaluate.ts";
import type { Step } from "../step.ts";
import { recordsOf } from "./calls.ts";
import type { ProcessStep } from "./step.ts";

/** The times at which a step can't take in a new record without reading again some at the given times. */
function rereading(step: Step, times: StreamTimes, extents: Extents): Ranges {
  if (step.kind === "process") return [];
  if (!analysisOf(step).isStateful) return union(...inputsOf(step).map((input) => rereading(input, times, extents)));
  return affectedBy(step, times, { extents, savedState: true });
}

/**
 * A window or a join before a `process` step can't tell what it gave before, once some of those records have
 * vanished. There the saved calls say it. They stand, unless the loss has been accepted.
 */
export async function reconcileWithCalls(
  increment: Evaluation & { readonly from: Coverage },
  step: ProcessStep,
  changes: Changes,
  saved: (times: Ranges) => Promise<Relation>,
): Promise<Changes> {
  const { task, snapshot, sessions, from, coverage } = increment;
  const vanished = (stream: string): Ranges => vanishedTimes(snapshot, stream, from.stamp);
  const accepted = (stream: string): Ranges =>
    union(
      streamIn(snapshot, stream)
        .holes.filter((hole) => hole.accepted && hole.readAt !== undefined)
        .map((hole) => hole.times),
    );
  const standing = rereading(step.input, vanished, sessions.extents);
  const anywhere = union(standing, rereading(step.input, accepted, sessions.extents));
  const unsure = anywhere.length > 0 ? intersect(anywhere, changedTimes(increment, step.input, from, coverage)) : [];
  if (unsure.length === 0) return changes;

  const { name } = await task.sql.table(changes.rows);
  const before = await task.sql.table(recordsOf(step, `(FROM ${await saved(unsure)} SEMI JOIN ${name} USING (_id))`));
  const added = `(FROM ${during(withSign(name, 1), unsure)} ANTI JOIN ${during(before.name, standing)} USING (_id))`;
  const rows = unionAll([
    during(name, subtract([allTime], unsure)),
    signed(during(before.name, subtract(unsure, standing)), -1),
    signed(added, 1),
  ]);
  return { rows, mayRetract: true };
}

/** A step's input at some times. Where that has expired, it is the records of the saved calls, which include `from`. */
export async function recordsOrSaved(
  evaluation: Evaluation & { readonly from: Coverage },
  step: ProcessStep,
  times: Ranges,
  saved: (times: Ranges) => Promise<Relation>,
): Promise<Relation> {
  const { snapshot, sessions, from, coverage } = evaluation;
  const { extents } = sessions;
  const expired = expiredTimes(snapshot);
  const gone = intersect(times, affectedBy(step.input, expired, { extents, savedState: true }));
  if (gone.length === 0) return rowsOf(evaluation, step.input, times, coverage);
  // A window or a join would give other rows than it did, so it is asked only where it has something new.
  const whole = subtract(rereading(step.input, expired, extents), changedTimes(evaluation, step.input, from, coverage));
  const fresh = await rowsOf(evaluation, step.input, subtract(times, whole), coverage);
  const old = recordsOf(step, await saved(gone));
  return unionAll([old, `(FROM ${fresh} ANTI JOIN ${old} USING (_id))`]);
}

/** The output times that may be wrong because what is new since `from` needed records that have expired. */
export function spoiledByExpiry(
  snapshot: Snapshot,
  plan: Step,
  extents: Extents,
  from: Coverage,
  to: Coverage,
): Ranges {
  const expired = expiredTimes(snapshot);
  const changed: StreamTimes = (stream) => changedBetween(snapshot, stream, from, to);
  const isSpoiled = processesOf(plan).some(({ input }) => {
    const needing = rereading(input, expired, extents);
    return needing.length > 0 && overlaps(needing, affectedBy(input, changed, { extents }));
  });
  return isSpoiled ? intersect(affectedBy(plan, expired, { extents }), affectedBy(plan, changed, { extents })) : [];
}
