import type { Relation } from "../../sql/text.ts";
import { isCheapToRepeat } from "../common/analysis/costs.ts";
import { hasPendingChecks } from "../common/analysis/fallible-steps.ts";
import type { Checking } from "../common/evaluation/evaluation.ts";
import type { RowsRequest } from "../operator.ts";
import type { Step } from "../step.ts";
import { rightTimesOf } from "./analysis.ts";
import { joinSql } from "./join-sql.ts";
import { checkPartners } from "./partners.ts";
import type { JoinStep } from "./step.ts";

export async function joinRows(step: JoinStep, { evaluation, times, inputRows }: RowsRequest): Promise<Relation> {
  const { sql } = evaluation.task;
  const left = await checkedNow(evaluation, step.left, await inputRows(step.left, times));
  let right = await checkedNow(evaluation, step.right, await inputRows(step.right, rightTimesOf(step, times)));
  // With `pick: "all"` the right side is read twice, since its partners are counted first.
  if (step.pick === "all" && !isCheapToRepeat(step.right)) right = (await sql.table(right)).name;
  await checkPartners(sql, step, left, right);
  return joinSql(step, left, right);
}

/** Has all of a step's rows checked now. A join reads only those that it needs, and none if its other side is empty. */
export async function checkedNow(checking: Checking, step: Step, rows: Relation): Promise<Relation> {
  const { task, rejects, fallbacks } = checking;
  if (!rejects || fallbacks.guardsValues || !hasPendingChecks(step)) return rows;
  if (!isCheapToRepeat(step)) return (await task.sql.table(rows)).name;
  await task.sql.run(`SELECT count(*) FROM ${rows}`);
  return rows;
}
