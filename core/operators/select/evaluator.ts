import type { Carried } from "../../sql/changes.ts";
import { expressionColumn } from "../../sql/expression-columns.ts";
import type { Relation } from "../../sql/text.ts";
import { checkedRows } from "../common/evaluation/checked-rows.ts";
import type { Checking } from "../common/evaluation/evaluation.ts";
import { rowByRowEvaluator } from "../common/evaluation/row-by-row.ts";
import type { SelectStep } from "./step.ts";

export const selectEvaluator = rowByRowEvaluator(selectRows);

export function selectRows(checking: Checking, step: SelectStep, input: Relation, carried: Carried): Promise<Relation> {
  const columns = Object.entries(step.values).map(([name, value]) => expressionColumn(name, value, `"${name}"`));
  return checkedRows(checking, { step, columns, record: step.input.columns, carried }, input);
}
