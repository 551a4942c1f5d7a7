import { assert } from "../../base/errors.ts";
import { remembered } from "../../base/remembered.ts";
import { type DataType, mapValues, type Schema } from "../../base/schema/data-type.ts";
import { type Ranges, subtract } from "../../base/time/ranges.ts";
import type { Coverage } from "../../catalog/entries.ts";
import { horizonIn } from "../../catalog/job/timers.ts";
import type { Changes } from "../../sql/changes.ts";
import { rowMarks, signed } from "../../sql/changes.ts";
import { during, micros, names, type Relation, sortable, unionAll } from "../../sql/text.ts";
import { type ResultTable, readResults } from "../../storage/results/read-results.ts";
import type { Evaluation } from "../common/evaluation/evaluation.ts";
import { noteRejects } from "../common/evaluation/rejects.ts";
import type { ProcessStep } from "./step.ts";
import { isTimerCallSql, rowIdSql } from "./timer-ids.ts";

const text: DataType = { kind: "string", nullable: true };
const listOf = (fields: Schema): DataType => ({
  kind: "list",
  item: { kind: "struct", fields, nullable: false },
  nullable: false,
});

/**
 * A `process` step's saved state is the list of its calls: each one's record, rows and writes, with the
 * value that each write replaced. That gives a key's state at any time, and lets a late record undo what
 * came after it without reading the input again.
 */
export function callsTable(job: string, step: ProcessStep): ResultTable {
  return { job, name: `calls.${step.name}`, columns: callColumnsOf(step) };
}

/** The record of a timer's call has only its key's columns, and nulls in the others. */
export const recordColumnsOf = remembered(
  ({ input, onTimer }: ProcessStep): Schema =>
    onTimer ? mapValues(input.columns, (type) => ({ ...type, nullable: true })) : input.columns,
);

export const callColumnsOf = remembered((step: ProcessStep): Schema => {
  const record: DataType = { kind: "struct", fields: recordColumnsOf(step), nullable: false };
  return {
    key: text,
    record,
    rows: listOf(step.columns),
    writes: listOf({ name: text, before: text, after: text }),
    thrown: text,
  };
});

/** Reads the calls that a replay starts from, at some times. */
export type SavedCalls = (times: Ranges) => Promise<Relation>;

/**
 * A step's calls at some times. At the evaluation's own coverage they include its replay, and at any other they are the
 * published ones.
 */
export async function callsAt(
  evaluation: Evaluation,
  step: ProcessStep,
  times: Ranges,
  at: Coverage,
): Promise<Relation> {
  const { task, snapshot, job, coverage } = evaluation;
  const replay = at === coverage ? evaluation.replays.get(step) : undefined;
  const saved = await readResults(task, snapshot, callsTable(job.name, step), subtract(times, replay?.replaced ?? []));
  if (!replay) return saved;
  const kept = replay.retracted ? `(FROM ${saved} ANTI JOIN ${replay.retracted} USING (_id))` : saved;
  return unionAll([kept, during(replay.added, times)]);
}

/** The calls that this refresh's replay added and retracted, as signed rows. */
export function callChanges({ replays }: Evaluation, step: ProcessStep): Changes {
  const replay = replays.get(step);
  assert(replay?.replaced.length === 0, "changes follow only from a replay of some keys");
  const { retracted, added } = replay;
  const rows = unionAll([signed(added, 1), ...(retracted ? [signed(retracted, -1)] : [])]);
  return { rows, mayRetract: retracted !== undefined };
}

/** Leaves out the timers that were called ahead of the horizon, whose rows and rejects wait for it. */
export function releasedCalls(
  { snapshot, job }: Evaluation,
  step: ProcessStep,
  calls: Relation,
  at: Coverage,
): Relation {
  if (!step.onTimer) return calls;
  // A report that knows only of records sees what has been published.
  const horizon = horizonIn(at.horizons ?? snapshot.get("job", job.name)?.state?.coverage.horizons, step.name);
  return `(FROM ${calls} WHERE _time < ${micros(horizon)} OR NOT ${isTimerCallSql})`;
}

/** The records that calls were made with. An earlier version's calls may be of timers, though this one has none. */
export function recordsOf(step: ProcessStep, calls: Relation): Relation {
  const columns = names(step.input.columns).map((name) => `record.${name} AS ${name}`);
  return `(SELECT ${columns}, _time, _id FROM ${calls} WHERE NOT ${isTimerCallSql})`;
}

/** The rows that calls emitted. Those that threw become rejects. */
export function outputsOf(evaluation: Evaluation, step: ProcessStep, calls: Relation): Relation {
  noteRejects(
    evaluation,
    { label: step.name, id: step.name },
    step.input.columns,
    `(SELECT *, thrown AS _thrown, record AS _record FROM ${calls})`,
    rowMarks,
  );
  const emitted = `(SELECT unnest("rows") AS _row, generate_subscripts("rows", 1) - 1 AS _index, ${rowMarks} FROM ${calls})`;
  const id = step.onTimer ? rowIdSql : "_id";
  const marks = rowMarks.map((mark) => (mark === "_id" ? `${id} || '.' || ${sortable("_index")} AS _id` : mark));
  return `(SELECT ${[...names(step.columns).map((name) => `_row.${name} AS ${name}`), ...marks]} FROM ${emitted})`;
}

/**
 * One row for each write that some calls made, with the state entry's `value` before or after it. Null means that there
 * was no such entry.
 */
export function writesOf(calls: Relation, end: "before" | "after"): Relation {
  return `(SELECT key, w.name AS name, w."${end}" AS value, _time, _id
    FROM (SELECT key, unnest(writes) AS w, _time, _id FROM ${calls}))`;
}

/** Each entry's `value` after the last of some calls that wrote it. */
export function stateOf(calls: Relation): Relation {
  return `(SELECT key, name, max((_time, _id, value))[3] AS value FROM ${writesOf(calls, "after")} GROUP BY 1, 2)`;
}
