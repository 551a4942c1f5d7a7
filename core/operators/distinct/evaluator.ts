import { micros, partitionBy } from "../../sql/text.ts";
import { keyedEvaluator } from "../common/evaluation/by-key.ts";
import { duringChecked } from "../common/evaluation/checked-rows.ts";
import type { DistinctStep } from "./step.ts";

export const distinctEvaluator = keyedEvaluator<DistinctStep>(async (_evaluation, step, input, times) => {
  const previous = `lag(_time) OVER (${partitionBy(step.keys)} ORDER BY _time, _id)`;
  const firsts = `(FROM ${input} QUALIFY coalesce(_time - ${previous} > ${micros(step.withinMs)}, true))`;
  return duringChecked(step.input, firsts, times);
});
