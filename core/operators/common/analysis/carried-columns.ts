import type { ExprNode } from "../../../plan/expressions/expr-node.ts";
import { isComputed } from "../../over/columns.ts";
import type { Step } from "../../step.ts";

/** A place in a step's rows that has one of a stream's columns unchanged, or one item of it if it is a list. */
export interface CarriedColumn {
  /** The stream's column. */
  readonly column: string;
  /** The step's column, and then any fields within it. */
  readonly path: readonly string[];
}

/**
 * Where a step's rows have some columns of a stream, such that a row would not exist without the records that have its
 * value there. A group's key is such a place, and `max` of the column is not. A user's function is taken to mean the same
 * by a column of the same name. It reads no step's `columns`, so it works on a stored plan too.
 */
export function carriedColumns(step: Step, stream: string, columns: readonly string[]): CarriedColumn[] {
  const of = (input: Step): CarriedColumn[] => carriedColumns(input, stream, columns);
  const within = (name: string, input: Step): CarriedColumn[] =>
    of(input).map(({ column, path }) => ({ column, path: [name, ...path] }));
  switch (step.kind) {
    case "scan":
      return step.stream.name === stream ? byTheirNames(columns) : [];
    case "mirror":
      return [];
    case "results":
      return of(step.job.plan);
    case "where":
    case "distinct":
    case "table":
    case "top":
      return of(step.input);
    case "select":
      return of(step.input).flatMap((carried) => selected(step.values, carried));
    case "over":
      return of(step.input).filter(({ path: [name = ""] }) => !isComputed(step, name));
    case "unnest":
      return of(step.input).map((each) => (each.path[0] === step.list ? { ...each, path: [step.item] } : each));
    case "aggregate":
      return of(step.input).filter(({ path: [name = ""] }) => step.keys.includes(name));
    case "call":
    case "process": {
      const keepsRows = step.kind === "call" && (step.call.mode === "filter" || step.call.mode === "fold");
      return keepsRows ? of(step.input) : byTheirNames([...new Set(of(step.input).map(({ column }) => column))]);
    }
    case "union":
      return step.inputs.map(of).reduce((some, others) => some.filter((one) => others.some(isSameAs(one))));
    // Without its partner, a left row would stay in a left join, and might pick another.
    case "join":
      return [...of(step.left), ...(step.type === "inner" && step.pick === "all" ? within(step.name, step.right) : [])];
    case "lookup":
      return [...of(step.left), ...(step.type === "inner" ? within(step.name, step.table) : [])];
  }
}

/** Each column in the place that has its name. */
export function byTheirNames(columns: readonly string[]): CarriedColumn[] {
  return columns.map((column) => ({ column, path: [column] }));
}

function isSameAs(one: CarriedColumn): (other: CarriedColumn) => boolean {
  return (other) => JSON.stringify(one) === JSON.stringify(other);
}

/** The outputs that are a carried column, or a struct that has it. */
function selected(values: Readonly<Record<string, ExprNode>>, { column, path }: CarriedColumn): CarriedColumn[] {
  return Object.entries(values).flatMap(([name, value]) => {
    const taken = pathOf(value);
    return taken?.every((part, at) => part === path[at]) ? [{ column, path: [name, ...path.slice(taken.length)] }] : [];
  });
}

function pathOf(value: ExprNode): string[] | undefined {
  if (value.kind === "column") return [value.name];
  const [owner, field] = value.kind === "call" && value.operator === "field" ? value.args : [];
  const above = owner && pathOf(owner);
  return above && field?.kind === "literal" && field.text !== null ? [...above, field.text] : undefined;
}
