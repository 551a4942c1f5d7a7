import type { Carried } from "../../../sql/changes.ts";
import { changeMarks, rowMarks } from "../../../sql/changes.ts";
import type { Relation } from "../../../sql/text.ts";
import type { Evaluator } from "../../operator.ts";
import type { Step } from "../../step.ts";
import type { UnaryStep } from "../step-shapes.ts";
import type { Evaluation } from "./evaluation.ts";

/** Computes a step from its input's rows. It must pass on each of the `carried` columns, such as `_time` and `_id`. */
type RowTransform<S> = (evaluation: Evaluation, step: S, input: Relation, carried: Carried) => Promise<Relation>;

/** Both forms of a step that works row by row. A change goes through the same SQL as a row does, with its sign. */
export function rowByRowEvaluator<S extends Step & UnaryStep>(transform: RowTransform<S>): Evaluator<S> {
  return {
    async rows(step, { evaluation, times, inputRows }) {
      return transform(evaluation, step, await inputRows(step.input, times), rowMarks);
    },

    async changes(step, { increment, times, path, inputChanges }) {
      const input = await inputChanges(step.input, times, `${path}i`);
      return input && { ...input, rows: await transform(increment, step, input.rows, changeMarks) };
    },
  };
}
