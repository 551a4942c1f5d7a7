import { type ExprNode, plain } from "../../../plan/expressions/expr-node.ts";
import { columnNode } from "../../../plan/expressions/row-ref.ts";
import { inputsOf, type Step, stepsOf } from "../../step.ts";

/** One of `count` parts of a job. */
export interface Shard {
  readonly index: number;
  readonly count: number;
}

/** Rows that have no key are shared out by this. */
const byRecord = "_id";

const holdsRows = (step: Step): boolean => ["join", "aggregate", "top", "distinct", "process"].includes(step.kind);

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
 * The steps that shards compute: the largest parts of a plan that one key can split. What reads them, such as a count
 * by another column than a join's, is computed from their rows by the job's owner.
 */
export function shardedSteps(plan: Step): readonly Step[] {
  const isWorthIt = stepsOf(plan).some((step) => holdsRows(step) || step.kind === "call");
  if (!isWorthIt) return [];
  return shardOf(plan, { index: 0, count: 2 }) ? [plan] : [...new Set(inputsOf(plan).flatMap(shardedSteps))];
}

/** The same step, giving only one shard's rows. Undefined if it can't be split without a shard holding what another does. */
export function shardOf(step: Step, shard: Shard): Step | undefined {
  const first = (keys: readonly string[], split: (key: string) => Step | undefined): Step | undefined =>
    keys.map(split).find((found) => found !== undefined);
  switch (step.kind) {
    case "scan":
      return restrict(step, byRecord, shard);
    case "where":
    case "select":
    case "call": {
      // A `process` step's rows come from its saved calls, which the owner has.
      const input = step.input.kind === "process" ? undefined : shardOf(step.input, shard);
      return input && { ...step, input };
    }
    case "union": {
      const inputs = step.inputs.map((input) => (input.kind === "process" ? undefined : shardOf(input, shard)));
      return inputs.every((input) => input !== undefined) ? { ...step, inputs } : undefined;
    }
    case "process": {
      const input = first(step.keys.slice(0, 1), (key) => restrict(step.input, key, shard));
      return input && { ...step, input };
    }
    case "join":
      return first(step.leftKeys, (key) => restrict(step, key, shard));
    case "distinct":
    case "aggregate":
    case "top":
      return first(step.keys, (key) => restrict(step, key, shard));
  }
}

/** A step's rows whose `column` is a shard's, with the choice made as early as it can be. */
function restrict(step: Step, column: string, shard: Shard): Step | undefined {
  const through = (input: Step, name = column): Step | undefined => restrict(input, name, shard);
  const here = (): Step | undefined => {
    if (stepsOf(step).some(holdsRows)) return undefined;
    const value: ExprNode =
      column === byRecord ? { kind: "column", name: column, type: plain("string") } : columnNode(step.columns, column);
    return { kind: "where", input: step, condition: inShard(value, shard), columns: step.columns };
  };
  const over = (unary: Extract<Step, { readonly input: Step }>, name = column): Step | undefined => {
    const input = through(unary.input, name);
    return input && { ...unary, input };
  };
  switch (step.kind) {
    case "scan":
      return here();
    case "where":
      return over(step);
    case "select": {
      const value = step.values[column];
      return value?.kind === "column" ? over(step, value.name) : here();
    }
    case "call":
      return step.call.mode === "filter" ? over(step) : here();
    case "union": {
      const inputs = step.inputs.map((input) => through(input));
      return inputs.every((input) => input !== undefined) ? { ...step, inputs } : undefined;
    }
    case "join": {
      const rightKey = step.rightKeys[step.leftKeys.indexOf(column)];
      const [left, right] = rightKey === undefined ? [] : [through(step.left), through(step.right, rightKey)];
      return left && right && { ...step, left, right };
    }
    case "distinct":
    case "aggregate":
    case "top":
      // A window's own columns replace any of the input's that have their names.
      return step.keys.includes(column) && !/^window(Start|End)$/.test(column) ? over(step) : undefined;
    case "process":
      return undefined;
  }
}
