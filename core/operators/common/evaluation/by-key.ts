import type { Ranges } from "../../../base/time/ranges.ts";
import { difference } from "../../../sql/changes.ts";
import type { Relation } from "../../../sql/text.ts";
import { emptyRows, sameKeys } from "../../../sql/text.ts";
import type { Evaluator } from "../../operator.ts";
import type { Step } from "../../step.ts";
import type { KeyedStep } from "../step-shapes.ts";
import type { Evaluation } from "./evaluation.ts";
import { withReach } from "./sessions.ts";
import { trackInput, withChanges } from "./tracked-input.ts";

/** Computes a keyed step's rows at some times. `input` has every row that those depend on, for some or all keys. */
export type KeyedTransform<S> = (evaluation: Evaluation, step: S, input: Relation, times: Ranges) => Promise<Relation>;

/**
 * Both forms of a step that works key by key. For changes, the bulk form's own SQL is applied to just the keys that
 * were touched, before and after, and the results are subtracted. So the two forms can't drift apart.
 */
export function keyedEvaluator<S extends Step & KeyedStep>(transform: KeyedTransform<S>): Evaluator<S> {
  return {
    async rows(step, { evaluation, times, inputRows }) {
      const { rows } = await withReach(evaluation, step, times, async (reach) => ({
        rows: await transform(evaluation, step, await inputRows(step.input, reach), times),
      }));
      return rows;
    },

    async changes(step, request) {
      const { increment, times, path } = request;
      const { input, before, rows } = await withReach(increment, step, times, async (reach) => {
        const input = await trackInput(request, step.input, reach, `${path}i`);
        if (!input.changes) return { input, before: undefined, rows: emptyRows(step.columns) };
        const { name: touched } = await increment.task.sql.table(
          `(FROM ${await input.before()} _h SEMI JOIN ${input.changes.rows} _c ON ${sameKeys(step.keys, "_h", "_c")})`,
        );
        const before = await transform(increment, step, touched, times);
        return { input, before, rows: await transform(increment, step, withChanges(touched, input.changes), times) };
      });
      await input.advance();
      return before === undefined ? undefined : { rows: difference(step.columns, before, rows), mayRetract: true };
    },
  };
}
