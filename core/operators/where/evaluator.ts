import { canFail } from "../../plan/expressions/fallible.ts";
import type { Carried } from "../../sql/changes.ts";
import { inPlace } from "../../sql/checked-columns.ts";
import { exprSql } from "../../sql/expr-sql.ts";
import { expressionColumn } from "../../sql/expression-columns.ts";
import type { Relation } from "../../sql/text.ts";
import { ident } from "../../sql/text.ts";
import { checkedRows, filtered } from "../common/evaluation/checked-rows.ts";
import type { Checking } from "../common/evaluation/evaluation.ts";
import { rowByRowEvaluator } from "../common/evaluation/row-by-row.ts";
import type { WhereStep } from "./step.ts";

export const whereEvaluator = rowByRowEvaluator(whereRows);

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
