import { mapValues, type Schema } from "../../../base/schema/data-type.ts";
import type { ExprNode } from "../../../plan/expressions/expr-node.ts";
import { columnNode } from "../../../plan/expressions/row-ref.ts";
import type { JoinStep, Step } from "../../step.ts";

/** A whole column, or one field of a struct column. */
type Use = readonly [column: string, field?: string];

/**
 * Narrows each join's inputs to the columns that later steps read. DuckDB can't see through a nullable
 * struct to do it, and an incremental join would hold every column of every waiting record.
 */
export function prune(plan: Step): Step {
  // Steps that take whole rows keep their identity, so one that is shared is still one step.
  const whole = new Map<Step, Step>();
  const all = (step: Step): Step => {
    const pruned = whole.get(step) ?? narrow(step, named(Object.keys(step.columns)));
    whole.set(step, pruned);
    return pruned;
  };
  const some = (step: Step, uses: readonly Use[]): Step =>
    step.kind === "call" || step.kind === "process" || step.kind === "union" ? all(step) : narrow(step, uses);

  const narrow = (step: Step, uses: readonly Use[]): Step => {
    switch (step.kind) {
      case "scan":
        return step;
      case "where": {
        const input = some(step.input, [...uses, ...usesOf(step.condition)]);
        return { ...step, input, columns: input.columns };
      }
      case "select": {
        const values = only(step.values, uses);
        return {
          ...step,
          values,
          columns: only(step.columns, uses),
          input: some(step.input, Object.values(values).flatMap(usesOf)),
        };
      }
      case "aggregate": {
        const args = Object.values(step.aggregates).flatMap(({ arg }) => (arg ? usesOf(arg) : []));
        return { ...step, input: some(step.input, [...named(step.keys), ...args]) };
      }
      case "join":
        return narrowJoin(step, uses);
      case "union":
        return { ...step, inputs: step.inputs.map(all) };
      case "call":
      case "distinct":
      case "top":
      case "process":
        return { ...step, input: all(step.input) };
    }
  };

  const narrowJoin = (step: JoinStep, uses: readonly Use[]): Step => {
    const partner = uses.filter(([column]) => column === step.name);
    const fields = partner.flatMap(([, field]) => (field === undefined ? Object.keys(step.right.columns) : [field]));
    const left = project(step.left, [...uses.filter(([column]) => column !== step.name), ...named(step.leftKeys)]);
    const right = project(step.right, named([...fields, ...step.rightKeys]));
    const nested = { kind: "struct", fields: right.columns, nullable: step.type === "left" } as const;
    return { ...step, left, right, columns: { ...left.columns, [step.name]: nested } };
  };

  const project = (step: Step, uses: readonly Use[]): Step => {
    const input = some(step, uses);
    const columns: Schema = only(input.columns, uses);
    return { kind: "select", input, columns, values: mapValues(columns, (_, name) => columnNode(columns, name)) };
  };

  return all(plan);
}

function named(columns: readonly string[]): Use[] {
  return columns.map((column) => [column]);
}

function only<T>(record: Readonly<Record<string, T>>, uses: readonly Use[]): Record<string, T> {
  return Object.fromEntries(Object.entries(record).filter(([name]) => uses.some(([column]) => column === name)));
}

function usesOf(expr: ExprNode): Use[] {
  if (expr.kind === "column") return [[expr.name]];
  if (expr.kind === "literal") return [];
  const [owner, field] = expr.kind === "call" && expr.operator === "field" ? expr.args : [];
  if (owner?.kind === "column" && field?.kind === "literal" && field.text !== null) return [[owner.name, field.text]];
  return expr.args.flatMap(usesOf);
}
