import { allTime, intersect, overlaps, type Ranges, subtract, union } from "../../base/time/ranges.ts";
import type { Coverage } from "../../catalog/entries.ts";
import type { Extents } from "../../catalog/job/extents.ts";
import type { TimerTimes } from "../../catalog/job/timers.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { StreamTimes } from "../../catalog/stream/coverage.ts";
import { changedBetween } from "../../catalog/stream/coverage.ts";
import { expiredTimes, vanishedTimes } from "../../catalog/stream/holes.ts";
import { streamIn } from "../../catalog/stream/read.ts";
import type { Changes } from "../../sql/changes.ts";
import { signed, withSign } from "../../sql/changes.ts";
import { during, type Relation, unionAll } from "../../sql/text.ts";
import { analysisOf } from "../analyse.ts";
import { affectedBy } from "../common/analysis/reach.ts";
import { inputsOf, processesOf } from "../common/analysis/tree.ts";
import { changedTimes, type Evaluation } from "../common/evaluation/evaluation.ts";
import { rowsOf } from "../evaluate.ts";
import type { Step } from "../step.ts";
import { recordsOf, type SavedCalls } from "./calls.ts";
import type { ProcessStep } from "./step.ts";

// Records vanish when they expire or are lost. Each saved call has a copy of its record, so a `process` step can go on
// without them. A window or a join before it has no such copy, and these functions make up for that.

/**
 * The output times at which a step would have to read the records at `times` again in order to take in a new one. Only
 * stateful steps read old records, and a `process` step has its saved calls instead.
 */
function timesThatReread(step: Step, times: StreamTimes, extents: Extents): Ranges {
  if (step.kind === "process") return [];
  if (!analysisOf(step).isStateful)
    return union(...inputsOf(step).map((input) => timesThatReread(input, times, extents)));
  return affectedBy(step, times, { extents, savedState: true });
}

/**
 * Corrects the changes to a `process` step's input where records have vanished. A window or a join can't work out what
 * it gave there before, so the saved calls supply the old rows. Those rows are kept, unless the user has accepted the
 * loss, in which case they are retracted and replaced.
 */
export async function reconcileWithCalls(
  increment: Evaluation & { readonly from: Coverage },
  step: ProcessStep,
  changes: Changes,
  savedCalls: SavedCalls,
): Promise<Changes> {
  const { task, snapshot, sessions, from, coverage } = increment;
  const vanished = (stream: string): Ranges => vanishedTimes(snapshot, stream, from.stamp);
  const accepted = (stream: string): Ranges =>
    union(
      streamIn(snapshot, stream)
        .holes.filter((hole) => hole.accepted && hole.readAt !== undefined)
        .map((hole) => hole.times),
    );
  const keptTimes = timesThatReread(step.input, vanished, sessions.extents);
  const atRisk = union(keptTimes, timesThatReread(step.input, accepted, sessions.extents));
  const unreliable = atRisk.length > 0 ? intersect(atRisk, changedTimes(increment, step.input, from, coverage)) : [];
  if (unreliable.length === 0) return changes;

  const { name } = await task.sql.table(changes.rows);
  const before = await task.sql.table(
    recordsOf(step, `(FROM ${await savedCalls(unreliable)} SEMI JOIN ${name} USING (_id))`),
  );
  const added = `(FROM ${during(withSign(name, 1), unreliable)} ANTI JOIN ${during(before.name, keptTimes)} USING (_id))`;
  const rows = unionAll([
    during(name, subtract([allTime], unreliable)),
    signed(during(before.name, subtract(unreliable, keptTimes)), -1),
    signed(added, 1),
  ]);
  return { rows, mayRetract: true };
}

/**
 * A step's input at some times. Where that has expired, the records are taken from the saved calls. `from` says which
 * records those calls include.
 */
export async function recordsOrSaved(
  evaluation: Evaluation & { readonly from: Coverage },
  step: ProcessStep,
  times: Ranges,
  savedCalls: SavedCalls,
): Promise<Relation> {
  const { snapshot, sessions, from, coverage } = evaluation;
  const { extents } = sessions;
  const expired = expiredTimes(snapshot);
  const gone = intersect(times, affectedBy(step.input, expired, { extents, savedState: true }));
  if (gone.length === 0) return rowsOf(evaluation, step.input, times, coverage);
  // Without the expired records, a window or a join would give other rows than it did. So it is computed there only if
  // it has new records.
  const savedOnly = subtract(
    timesThatReread(step.input, expired, extents),
    changedTimes(evaluation, step.input, from, coverage),
  );
  const fresh = await rowsOf(evaluation, step.input, subtract(times, savedOnly), coverage);
  const old = recordsOf(step, await savedCalls(gone));
  return unionAll([old, `(FROM ${fresh} ANTI JOIN ${old} USING (_id))`]);
}

/**
 * The output times that may be wrong, because a window or a join before a `process` step needed expired records in
 * order to take in those between `from` and `to`, or the rows of an earlier step's timers.
 */
export function spoiledByExpiry(
  snapshot: Snapshot,
  plan: Step,
  extents: Extents,
  { from, to, timers }: { readonly from: Coverage; readonly to: Coverage; readonly timers: TimerTimes },
): Ranges {
  const expired = expiredTimes(snapshot);
  const changed: StreamTimes = (stream) => changedBetween(snapshot, stream, from, to);
  if (!rereadsAnyOf(plan, expired, { records: changed, timers }, extents)) return [];
  return intersect(affectedBy(plan, expired, { extents }), affectedBy(plan, changed, { extents, timers }));
}

/** The times of new records, and those at which timers may fire. */
interface News {
  readonly records: StreamTimes;
  readonly timers: TimerTimes;
}

/** Whether a step before a `process` step would have to read vanished records again, to take in some news. */
export function needsVanishedInput(snapshot: Snapshot, plan: Step, extents: Extents, news: News): boolean {
  const gone: StreamTimes = (stream) => {
    const { holes } = streamIn(snapshot, stream);
    return union(
      expiredTimes(snapshot)(stream),
      holes.filter(({ readAt }) => readAt !== undefined).map(({ times }) => times),
    );
  };
  return rereadsAnyOf(plan, gone, news, extents);
}

function rereadsAnyOf(plan: Step, gone: StreamTimes, { records, timers }: News, extents: Extents): boolean {
  return processesOf(plan).some(({ input }) => {
    const needing = timesThatReread(input, gone, extents);
    return needing.length > 0 && overlaps(needing, affectedBy(input, records, { extents, timers }));
  });
}
