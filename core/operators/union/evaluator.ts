import type { Changes } from "../../sql/changes.ts";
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

  async changes(step, { times, path, inputChanges }) {
    const branches: Changes[] = [];
    for (const [index, input] of step.inputs.entries()) {
      const changes = await inputChanges(input, times, `${path}${index}.`);
      if (changes) branches.push({ ...changes, rows: markBranch(changes.rows, index) });
    }
    if (branches.length === 0) return undefined;
    return {
      rows: unionAll(branches.map(({ rows }) => rows)),
      mayRetract: branches.some(({ mayRetract }) => mayRetract),
    };
  },
};

/** One record can reach a union by two ways, so its id says which. */
function markBranch(rows: Relation, branch: number): Relation {
  return `(SELECT * REPLACE (_id || '+${branch}' AS _id) FROM ${rows})`;
}
