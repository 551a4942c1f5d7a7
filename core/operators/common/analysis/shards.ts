import { type ExprNode, plain } from "../../../plan/expressions/expr-node.ts";
import { columnNode } from "../../../plan/expressions/row-ref.ts";
import { shareOf } from "../../aggregate/step.ts";
import { analysisOf } from "../../analyse.ts";
import type { Sharder } from "../../operator.ts";
import type { Step } from "../../step.ts";
import { inputsOf, isStateless, stepsOf, withInputs } from "./tree.ts";

/** One of the `count` shares into which a job's keys are divided. */
export interface Shard {
  readonly index: number;
  readonly count: number;
}

/** Whether a value's rows are a shard's. Equal values hash alike in every process, nulls too. */
export function inShard(value: ExprNode, { index, count }: Shard): ExprNode {
  return {
    kind: "sql",
    parts: ["hash(", `) % ${count} = ${index}`],
    args: [value],
    type: plain("boolean"),
    isOurs: true,
  };
}

/**
 * The steps that shards compute: the largest subtrees of a plan that one key can split. What reads them, such as a count
 * by another column than a join's, is computed from their rows by the job's owner.
 */
export function shardedSteps(plan: Step): readonly Step[] {
  const isWorthIt = stepsOf(plan)
    .map(analysisOf)
    .some(({ isStateful, runsUserCode }) => isStateful || runsUserCode);
  if (!isWorthIt) return [];
  return shardOf(plan, { index: 0, count: 2 }) ? [plan] : [...new Set(inputsOf(plan).flatMap(shardedSteps))];
}

/** The same step, giving only one shard's rows. Undefined if two shards would have to keep the same state. */
export function shardOf(step: Step, shard: Shard): Step | undefined {
  const sharder: Sharder = {
    byColumn(some, column) {
      const share = analysisOf(some).shardByColumn(some, column, sharder);
      if (some.kind !== "aggregate" || share?.kind !== "aggregate") return share;
      return { ...share, [shareOf]: { whole: some, condition: inShard(columnNode(some.columns, column), shard) } };
    },
    byAnyColumn: (some, columns) => columns.map((column) => sharder.byColumn(some, column)).find(Boolean),
    // A `process` step's rows come from its saved calls, which only the job's owner has.
    inputs: (some) =>
      withDividedInputs(some, (input) => (input.kind === "process" ? undefined : shardOf(input, shard))),
    inputsByColumn: (some, column) => withDividedInputs(some, (input) => sharder.byColumn(input, column)),
    filterOutput: (some, column) => filterOutput(some, column, shard),
  };
  return analysisOf(step).shard(step, sharder);
}

function withDividedInputs(step: Step, divide: (input: Step) => Step | undefined): Step | undefined {
  let isDivided = true;
  const copy = withInputs(step, (input) => {
    const divided = divide(input);
    isDivided &&= divided !== undefined;
    return divided ?? input;
  });
  return isDivided ? copy : undefined;
}

function filterOutput(step: Step, column: string, shard: Shard): Step | undefined {
  if (!isStateless(step)) return undefined;
  const value: ExprNode =
    column === "_id" ? { kind: "column", name: column, type: plain("string") } : columnNode(step.columns, column);
  return { kind: "where", input: step, condition: inShard(value, shard), columns: step.columns };
}
