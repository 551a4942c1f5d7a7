import type { SignedRow } from "../../base/live/values.ts";
import { canFail } from "../../plan/expressions/fallible.ts";
import type { Carried } from "../../sql/changes.ts";
import { changeMarks, rowMarks } from "../../sql/changes.ts";
import { inPlace } from "../../sql/checked-columns.ts";
import { liveExpr } from "../../sql/expr-live.ts";
import { exprSql } from "../../sql/expr-sql.ts";
import { expressionColumn } from "../../sql/expression-columns.ts";
import type { Relation } from "../../sql/text.ts";
import { ident } from "../../sql/text.ts";
import { checkedRows, filtered } from "../common/evaluation/checked-rows.ts";
import type { Checking } from "../common/evaluation/evaluation.ts";
import type { SqlDetour } from "../common/live/through-sql.ts";
import { liveOrSql, throughSql } from "../common/live/through-sql.ts";
import type { Evaluator } from "../operator.ts";

import type { WhereStep } from "./step.ts";

export const whereEvaluator: Evaluator<WhereStep> = {
  async rows(step, { evaluation, times, inputRows }) {
    return whereRows(evaluation, step, await inputRows(step.input, times), rowMarks);
  },

  live(step) {
    const { columns } = step.input;
    const test = liveExpr(step.condition, columns);
    const live = test && ((row: SignedRow) => (test(row.values) === true ? row : undefined));
    const transform: SqlDetour["transform"] = (checking, rows) => whereRows(checking, step, rows, changeMarks);
    const detour = { step, input: columns, output: columns, transform };
    return {
      retracts: false,
      push: ([rows = []], push) => liveOrSql(rows, live, (doubtful) => throughSql(detour, doubtful, push)),
    };
  },
};

export async function whereRows(
  checking: Checking,
  step: WhereStep,
  input: Relation,
  carried: Carried,
): Promise<Relation> {
  if (!canFail(step.condition)) return filtered(step.input, input, exprSql(step.condition));
  // The condition is computed as a column, so that a record which makes it fail can be set aside as a reject.
  const record = step.input.columns;
  const kept = Object.keys(record).map((name) => ({ name, sql: ident(name) }));
  const columns = [...kept, expressionColumn("_passes", step.condition, "The condition")];
  const tested = await checkedRows(checking, { step, columns, record, carried }, input);
  return `(SELECT * EXCLUDE (_passes) FROM ${tested} WHERE ${inPlace("_passes")})`;
}
