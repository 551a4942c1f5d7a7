import type { Ranges } from "../../base/time/ranges.ts";
import { canFail } from "../../plan/expressions/fallible.ts";
import { during, type Relation } from "../../sql/text.ts";
import { isCheapToRepeat } from "../common/analysis/costs.ts";
import { hasPendingChecks } from "../common/analysis/fallible-steps.ts";
import type { Checking } from "../common/evaluation/evaluation.ts";
import type { RowsRequest } from "../operator.ts";
import type { Step } from "../step.ts";
import { joinInputTimes } from "./analysis.ts";
import { type Conditional, hasCondition, passingPairs } from "./condition.ts";
import {
  candidatesAmong,
  candidatesInRange,
  fullJoinSql,
  leftRowsSql,
  pairsInRange,
  rightsOutOfRange,
} from "./join-sql.ts";
import { checkPartners } from "./partners.ts";
import { buildsPairs, type JoinStep } from "./step.ts";

export async function joinRows(step: JoinStep, request: RowsRequest): Promise<Relation> {
  const { evaluation, times } = request;
  const isFull = step.type === "full";
  const [leftTimes, rightTimes] = joinInputTimes(step, times);
  const left = await readSide(request, step.left, leftTimes, isFull || hasCondition(step));
  // Before any pairs are built, the right side is read to count each left row's partners.
  const right = await readSide(request, step.right, rightTimes, isFull || buildsPairs(step));
  const sides = await checkPartners(evaluation.task.sql, step, left, right);

  // A full join has read more of each side than the times that are wanted, to find the other side's partners.
  const wantedLeft = isFull ? during(left, times) : left;
  if (!hasCondition(step)) {
    const rows = leftRowsSql(step, candidatesInRange(step, { ...sides, left: wantedLeft }));
    return isFull ? fullJoinSql(step, rows, rightsOutOfRange(step, left, during(right, times))) : rows;
  }
  const passing = await checkedPairs(evaluation, step, pairsInRange(step, sides));
  const rows = leftRowsSql(step, candidatesAmong(step, wantedLeft, passing));
  if (!isFull) return rows;
  return fullJoinSql(step, rows, `(FROM ${during(right, times)} _r ANTI JOIN ${passing} _p ON _r._id = _p._rightId)`);
}

/** One side's rows, all checked for bad values, and in a table if they would be costly to compute twice. */
export async function readSide(
  { evaluation, inputRows }: RowsRequest,
  side: Step,
  times: Ranges,
  isReadTwice: boolean,
): Promise<Relation> {
  const { task, rejects, fallbacks } = evaluation;
  const rows = await inputRows(side, times);
  // A join reads only the rows that it needs, and none if its other side is empty, so it can't be left to do the checks.
  const needsChecks = rejects !== undefined && !fallbacks.guardsValues && hasPendingChecks(side);
  if ((needsChecks || isReadTwice) && !isCheapToRepeat(side)) return (await task.sql.table(rows)).name;
  if (needsChecks) await task.sql.run(`SELECT count(*) FROM ${rows}`);
  return rows;
}

/** The `passingPairs`. They are computed now if that can find a bad value, or if a full join is going to read them twice. */
export async function checkedPairs(checking: Checking, step: Conditional, candidates: string): Promise<Relation> {
  const passing = await passingPairs(checking, step, candidates);
  return canFail(step.where.condition) || step.type === "full"
    ? (await checking.task.sql.table(passing)).name
    : passing;
}
