import { limits } from "../../../base/limits.ts";
import { intersect, type Ranges } from "../../../base/time/ranges.ts";
import type { Coverage } from "../../../catalog/entries.ts";
import { subtractOffsets } from "../../../catalog/offsets.ts";
import { covered } from "../../../catalog/streams/coverage.ts";
import {
  applyChanges,
  branchSql,
  changeMarks,
  difference,
  inReach,
  joinSql,
  keysEqual,
  signed,
  withSign,
} from "../../../sql/changes.ts";
import { during, emptyRows, type Relation, sameKeys, unionAll } from "../../../sql/text.ts";
import { scan } from "../../../storage/scan.ts";
import { finishParts, identifyParts, mergeParts, subtracts } from "../../aggregate/partials.ts";
import { runCall } from "../../call/run-call.ts";
import { goesDirect, keyedRows, rowsOf } from "../../evaluate.ts";
import { checkPartners } from "../../join/partners.ts";
import { callChanges, outputsOf } from "../../process/calls.ts";
import type { AggregateStep, JoinStep, Step } from "../../step.ts";
import { inputTimes, windowInput } from "../analysis/reach.ts";
import { duringChecked, fittedRows, rowStepRows } from "./checked-rows.ts";
import { type Changes, changedTimes, type Evaluation, lookingUp } from "./evaluation.ts";
import type { Workspace } from "./operator-state.ts";
import { type KeyedStep, overReach } from "./sessions.ts";
import { windowParts } from "./windows.ts";

/** An evaluation that starts from results which already include some records. */
export interface Increment extends Evaluation {
  readonly from: Coverage;
  readonly workspace: Workspace;
}

/**
 * How a step's rows at some times differ between the increment's two coverages, or undefined if they don't.
 * A step that needs more than its new rows applies the very SQL that `rowsOf` does to the keys that they
 * touch, before and after, so live and bulk results can't drift apart.
 */
export async function changesOf(
  increment: Increment,
  step: Step,
  within: Ranges,
  path: string,
): Promise<Changes | undefined> {
  const { task, snapshot, from, coverage } = increment;
  const times = intersect(within, changedTimes(increment, step, from, coverage));
  if (times.length === 0) return undefined;
  const found = await increment.elsewhere?.changes?.(increment, step, times, path);
  if (found) return found;
  switch (step.kind) {
    case "scan": {
      const added = subtractOffsets(covered(coverage, step.stream.name), covered(from, step.stream.name));
      return { rows: signed(await scan(task, snapshot, step.stream, times, added), 1), withdraws: false };
    }
    case "where":
    case "select":
    case "call": {
      const input = await changesOf(increment, step.input, times, `${path}i`);
      if (!input) return undefined;
      const rows =
        step.kind === "call"
          ? await runCall(increment, step, input.rows, changeMarks)
          : await rowStepRows(increment, step, input.rows, changeMarks);
      return { ...input, rows };
    }
    case "union": {
      const branches: Changes[] = [];
      for (const [index, branch] of step.inputs.entries()) {
        const input = await changesOf(increment, branch, times, `${path}${index}.`);
        if (input) branches.push({ ...input, rows: branchSql(input.rows, index) });
      }
      if (branches.length === 0) return undefined;
      return {
        rows: unionAll(branches.map(({ rows }) => rows)),
        withdraws: branches.some(({ withdraws }) => withdraws),
      };
    }
    case "join":
      return joinChanges(increment, step, times, path);
    case "aggregate": {
      const hasParts = step.window.kind !== "session" && !goesDirect(increment, step);
      const changes = await (hasParts ? aggregateChanges : keyedChanges)(increment, step, times, path);
      return changes && { ...changes, rows: await fittedRows(increment, step, changes.rows, changeMarks) };
    }
    case "distinct":
    case "top":
      return keyedChanges(increment, step, times, path);
    case "process": {
      const { rows, withdraws, threw } = callChanges(increment, step);
      const evaluation = withdraws || threw ? increment : lookingUp(increment);
      return { rows: outputsOf(evaluation, step, during(rows, times), changeMarks), withdraws };
    }
  }
}

interface Settled extends Changes {
  readonly count: number;
}

/** Evaluated once, so that they can be read many times. Undefined if there are none. */
export async function settled({ task }: Evaluation, changes: Changes | undefined): Promise<Settled | undefined> {
  const table = changes && (await task.sql.table(changes.rows));
  return changes && table && table.rows > 0 ? { ...changes, rows: table.name, count: table.rows } : undefined;
}

/** One input of a step: its changes, and a way to what it held before them. */
interface Side {
  readonly changes: Settled | undefined;
  /** The same rows, or none. */
  readonly changed: Relation;
  before(): Promise<Relation>;
  advance(): Promise<void>;
}

async function sideOf(increment: Increment, step: Step, times: Ranges, path: string): Promise<Side> {
  const { from, workspace } = increment;
  const held = workspace.held(`${path} rows`, step);
  const changes = await settled(increment, await changesOf(increment, step, times, path));
  return {
    changes,
    changed: changes?.rows ?? signed(emptyRows(step.columns), 1),
    before: () => held.rowsAt(increment, times, from, (cold) => rowsOf(lookingUp(increment), step, cold, from)),
    advance: () => held.advance(increment, times, from, changes),
  };
}

async function joinChanges(
  increment: Increment,
  step: JoinStep,
  times: Ranges,
  path: string,
): Promise<Changes | undefined> {
  const { sql } = increment.task;
  const [, rightTimes = []] = inputTimes(step, times, increment.sessions.extents);
  const left = await sideOf(increment, step.left, times, `${path}l`);
  const right = await sideOf(increment, step.right, rightTimes, `${path}r`);
  let rows: Relation | undefined;
  if (left.changes || right.changes) {
    const [heldLeft, heldRight] = [await left.before(), await right.before()];
    const match = keysEqual(step, "_l", "_r");
    // The left rows that a changed partner is in range of, and those that are themselves withdrawn.
    const reached = `(FROM ${heldLeft} _l SEMI JOIN ${right.changed} _r ON ${match} AND ${inReach(step, "_l", "_r")})`;
    const withdrawn = withSign(left.changed, -1);
    const touched = left.changes?.withdraws
      ? unionAll([`(FROM ${reached} ANTI JOIN ${withdrawn} USING (_id))`, withdrawn])
      : reached;
    const oldLeft = (await sql.table(touched)).name;
    const asking = unionAll([oldLeft, withSign(left.changed, 1)]);
    const { name: oldRight, rows: held } = await sql.table(`(FROM ${heldRight} _r SEMI JOIN ${asking} _l ON ${match})`);
    const [newLeft, newRight] = [changed(oldLeft, left.changes), changed(oldRight, right.changes)];
    if (held + (right.changes?.count ?? 0) > limits.partnersMax) await checkPartners(sql, step, newLeft, newRight);
    const after = joinSql(step, newLeft, newRight);
    rows = difference(step.columns, joinSql(step, oldLeft, oldRight), after);
  }
  await left.advance();
  await right.advance();
  const onlyAdds =
    step.type === "inner" && step.pick === "all" && !left.changes?.withdraws && !right.changes?.withdraws;
  return rows === undefined ? undefined : { rows, withdraws: !onlyAdds };
}

function changed(rows: Relation, changes: Changes | undefined): Relation {
  if (!changes) return rows;
  return changes.withdraws ? applyChanges(rows, changes.rows) : unionAll([rows, withSign(changes.rows, 1)]);
}

async function keyedChanges(
  increment: Increment,
  step: KeyedStep,
  times: Ranges,
  path: string,
): Promise<Changes | undefined> {
  const { sql } = increment.task;
  const { input, before, rows } = await overReach(increment, step, times, async (reach) => {
    const input = await sideOf(increment, step.input, reach, `${path}i`);
    if (!input.changes) return { input, before: undefined, rows: emptyRows(step.columns) };
    const old = await sql.table(
      `(FROM ${await input.before()} _h SEMI JOIN ${input.changed} _c ON ${sameKeys(step.keys, "_h", "_c")})`,
    );
    const before = await keyedRows(increment, step, old.name, times);
    return { input, before, rows: await keyedRows(increment, step, changed(old.name, input.changes), times) };
  });
  await input.advance();
  return before === undefined ? undefined : { rows: difference(step.columns, before, rows), withdraws: true };
}

/** New rows become parts, which merge into those held. Only a withdrawal that can't be subtracted reads a group again. */
async function aggregateChanges(
  increment: Increment,
  step: AggregateStep,
  times: Ranges,
  path: string,
): Promise<Changes | undefined> {
  const {
    task: { sql },
    from,
    coverage,
    workspace,
  } = increment;
  const held = workspace.held(`${path} parts`, step);
  const partsOf = async (rows: Relation, when: Ranges, sign?: string): Promise<Relation> =>
    duringChecked(step.input, identifyParts(step, await windowParts(sql, step, rows, sign)), when);
  const inputAt = (when: Ranges, at: Coverage): Promise<Relation> =>
    rowsOf(lookingUp(increment), step.input, windowInput(step, when, []), at);

  let input = await changesOf(increment, step.input, windowInput(step, times, []), `${path}i`);
  let recomputes = false;
  if (input?.withdraws && !subtracts(step)) {
    const { name } = await sql.table(input.rows);
    recomputes = (await sql.rows(`FROM ${withSign(name, -1)} LIMIT 1`)).length > 0;
    input = { rows: name, withdraws: recomputes };
  }
  const added = input && (await sql.table(await partsOf(input.rows, times, input.withdraws ? "_sign" : undefined)));
  let changes: Changes | undefined;
  if (added && added.rows > 0) {
    const touched = (parts: Relation): Relation => `(FROM ${parts} SEMI JOIN ${added.name} USING (_id))`;
    const before = touched(
      await held.rowsAt(increment, times, from, async (cold) => partsOf(await inputAt(cold, from), cold)),
    );
    const groups = async (): Promise<Relation> =>
      `(FROM ${await inputAt(times, coverage)} _h SEMI JOIN ${added.name} _c ON ${sameKeys(step.keys, "_h", "_c")})`;
    const after = recomputes
      ? touched(await partsOf(await groups(), times))
      : identifyParts(step, `(FROM ${mergeParts(step, unionAll([before, added.name]))} WHERE _rows > 0)`);
    changes = await settled(increment, { rows: unionAll([signed(before, -1), signed(after, 1)]), withdraws: true });
  }
  await held.advance(increment, times, from, changes);
  return changes && { rows: finishParts(step, changes.rows, ["_sign"]), withdraws: true };
}
