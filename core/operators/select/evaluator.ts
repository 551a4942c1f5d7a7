import type { SignedRow } from "../../base/live/values.ts";
import type { ExprNode } from "../../plan/expressions/expr-node.ts";
import type { Carried } from "../../sql/changes.ts";
import { changeMarks, rowMarks } from "../../sql/changes.ts";
import { expressionColumn } from "../../sql/expression-columns.ts";
import type { Relation } from "../../sql/text.ts";
import { checkedRows } from "../common/evaluation/checked-rows.ts";
import type { Checking } from "../common/evaluation/evaluation.ts";
import type { SqlDetour } from "../common/live/through-sql.ts";
import { liveOrSql, liveValues, throughSql } from "../common/live/through-sql.ts";
import type { Evaluator } from "../operator.ts";

import type { SelectStep } from "./step.ts";

export const selectEvaluator: Evaluator<SelectStep> = {
  async rows(step, { evaluation, times, inputRows }) {
    return selectRows(evaluation, step, await inputRows(step.input, times), rowMarks);
  },

  live(step) {
    const exprs = Object.keys(step.columns).map((name) => step.values[name] as ExprNode);
    const compute = liveValues(exprs, step.input.columns);
    const live = compute && (({ values, time, id, sign }: SignedRow) => ({ values: compute(values), time, id, sign }));
    const transform: SqlDetour["transform"] = (checking, rows) => selectRows(checking, step, rows, changeMarks);
    const detour = { step, input: step.input.columns, output: step.columns, transform };
    return {
      retracts: false,
      push: ([rows = []], push) => liveOrSql(rows, live, (doubtful) => throughSql(detour, doubtful, push)),
    };
  },
};

export function selectRows(checking: Checking, step: SelectStep, input: Relation, carried: Carried): Promise<Relation> {
  const columns = Object.entries(step.values).map(([name, value]) => expressionColumn(name, value, `"${name}"`));
  return checkedRows(checking, { step, columns, record: step.input.columns, carried }, input);
}
