import type { Ranges } from "../../base/time/ranges.ts";
import type { Coverage } from "../../catalog/job/entries.ts";
import type { Changes } from "../../sql/changes.ts";
import { signed, withSign } from "../../sql/changes.ts";
import type { Relation } from "../../sql/text.ts";
import { sameKeys, unionAll } from "../../sql/text.ts";
import { windowInput } from "../common/analysis/window-reach.ts";
import { duringChecked } from "../common/evaluation/checked-rows.ts";
import type { StateTable } from "../common/evaluation/state-table.ts";
import { materialise } from "../common/evaluation/tracked-input.ts";
import type { ChangesRequest } from "../operator.ts";
import { canSubtract, finishPartials, identifyPartials, mergePartials, windowPartials } from "./partials.ts";
import type { AggregateStep } from "./step.ts";

/** Turns new rows into partial aggregates, and merges those into the ones that the operator state has. */
export async function changesFromPartials(step: AggregateStep, request: ChangesRequest): Promise<Changes | undefined> {
  const { increment, times, path } = request;
  const state = increment.operatorState.table(`${path} parts`, step);
  const input = await inputChangesOf(step, request);
  const changed = input && (await changedPartials(step, request, state, input));
  await state.advance(increment, times, increment.from, changed);
  return changed && { rows: finishPartials(step, changed.rows, ["_sign"]), mayRetract: true };
}

/**
 * A count or an exact sum can subtract a retracted row. For any other function, such as `max`, a retraction means
 * reading the group again, so it is worth a query to learn whether there really is one.
 */
async function inputChangesOf(
  step: AggregateStep,
  { increment, times, path, inputChanges }: ChangesRequest,
): Promise<Changes | undefined> {
  const input = await inputChanges(step.input, windowInput(step, times, []), `${path}i`);
  if (!input?.mayRetract || canSubtract(step)) return input;
  const { sql } = increment.task;
  const { name } = await sql.table(input.rows);
  const retractions = await sql.rows(`FROM ${withSign(name, -1)} LIMIT 1`);
  return { rows: name, mayRetract: retractions.length > 0 };
}

/** The old partials of each window and group that the input's changes touch, retracted, and the new ones, added. */
async function changedPartials(
  step: AggregateStep,
  { increment, times, lookUpRows }: ChangesRequest,
  state: StateTable,
  input: Changes,
): Promise<Changes | undefined> {
  const { task, from, coverage } = increment;
  const partialsOf = async (rows: Relation, windows: Ranges, sign?: string): Promise<Relation> =>
    duringChecked(step.input, identifyPartials(step, await windowPartials(task.sql, step, rows, sign)), windows);
  const inputOf = (windows: Ranges, at: Coverage): Promise<Relation> =>
    lookUpRows(step.input, windowInput(step, windows, []), at);

  const delta = await task.sql.table(await partialsOf(input.rows, times, input.mayRetract ? "_sign" : undefined));
  if (delta.rows === 0) return undefined;
  const touchedIn = (partials: Relation): Relation => `(FROM ${partials} SEMI JOIN ${delta.name} USING (_id))`;

  const loadMissing = async (missing: Ranges): Promise<Relation> => partialsOf(await inputOf(missing, from), missing);
  const before = touchedIn(await state.rowsAt(increment, times, from, loadMissing));

  let after: Relation;
  if (input.mayRetract && !canSubtract(step)) {
    const groups = `(FROM ${await inputOf(times, coverage)} _h SEMI JOIN ${delta.name} _c ON ${sameKeys(step.keys, "_h", "_c")})`;
    after = touchedIn(await partialsOf(groups, times));
  } else {
    after = identifyPartials(step, `(FROM ${mergePartials(step, unionAll([before, delta.name]))} WHERE _rows > 0)`);
  }
  return materialise(task.sql, { rows: unionAll([signed(before, -1), signed(after, 1)]), mayRetract: true });
}
