import { rearranger } from "../../base/live/signed-rows.ts";
import type { Relation } from "../../sql/text.ts";
import { unionAll } from "../../sql/text.ts";
import type { Evaluator } from "../operator.ts";
import type { UnionStep } from "./step.ts";

export const unionEvaluator: Evaluator<UnionStep> = {
  async rows(step, { times, inputRows }) {
    const branches: Relation[] = [];
    for (const [index, input] of step.inputs.entries()) branches.push(markBranch(await inputRows(input, times), index));
    return unionAll(branches);
  },

  live(step) {
    const rearrangers = step.inputs.map((input) => rearranger(Object.keys(input.columns), step.columns));
    return {
      retracts: false,
      push: async (inputs) =>
        rearrangers.flatMap((rearrange, branch) =>
          (inputs[branch] ?? []).map(({ values, time, id, sign }) => ({
            values: rearrange(values),
            time,
            id: `${id}+${branch}`,
            sign,
          })),
        ),
    };
  },
};

/** One record can reach a union by two ways, so its id says which. */
function markBranch(rows: Relation, branch: number): Relation {
  return `(SELECT * REPLACE (_id || '+${branch}' AS _id) FROM ${rows})`;
}
