import type { Table } from "apache-arrow";
import type { DataType, Schema } from "../base/schema/data-type.ts";
import type { Row } from "../base/schema/values.ts";
import type { ExprNode } from "../plan/expressions/expr-node.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import type { Window } from "../plan/windows.ts";
import type { AggregateNode } from "./aggregate/functions.ts";
import type { State } from "./process/step.ts";

/** A plan is a tree of steps: plain data, but for the user's own functions. */
export type Step =
  | ScanStep
  | WhereStep
  | SelectStep
  | CallStep
  | UnionStep
  | DistinctStep
  | JoinStep
  | AggregateStep
  | TopStep
  | ProcessStep;

/** Where a step is in the user's code. */
export interface Place {
  /** For messages and rejects: `step 2 (select)`. */
  readonly label: string;
  /** Goes into the ids of its rejects. */
  readonly id: string;
}

/** The key under which a step holds its place. JSON leaves a symbol out, so it is no part of a job's version. */
export const place: unique symbol = Symbol("place");

export function placeOf(step: Step): Place {
  return step[place] ?? { label: step.kind, id: step.kind };
}

interface Shape {
  /** The columns of the step's rows. */
  readonly columns: Schema;
  readonly [place]?: Place;
}

interface Unary extends Shape {
  readonly input: Step;
}

export interface ScanStep extends Shape {
  readonly kind: "scan";
  readonly stream: StreamSpec;
  /** Records before this time are left out, and so never read. */
  readonly since?: number;
}

export interface WhereStep extends Unary {
  readonly kind: "where";
  readonly condition: ExprNode;
}

export interface SelectStep extends Unary {
  readonly kind: "select";
  readonly values: Readonly<Record<string, ExprNode>>;
}

export type Call =
  | { readonly mode: "map" | "flatMap" | "filter"; readonly fn: (row: Row) => unknown }
  | { readonly mode: "mapBatches"; readonly fn: (batch: Table) => unknown }
  /** Replaces each named list of values with what the user's aggregate makes of it. */
  | { readonly mode: "fold"; readonly folds: Readonly<Record<string, Fold>> };

export interface Fold {
  readonly returns: DataType;
  readonly start: () => unknown;
  readonly add: (state: unknown, value: unknown) => unknown;
  readonly finish: (state: unknown) => unknown;
}

export interface CallStep extends Unary {
  readonly kind: "call";
  readonly call: Call;
}

export interface UnionStep extends Shape {
  readonly kind: "union";
  readonly inputs: readonly Step[];
}

export interface DistinctStep extends Unary {
  readonly kind: "distinct";
  readonly keys: readonly string[];
  readonly withinMs: number;
}

export interface JoinStep extends Shape {
  readonly kind: "join";
  readonly name: string;
  readonly left: Step;
  readonly right: Step;
  readonly leftKeys: readonly string[];
  readonly rightKeys: readonly string[];
  readonly beforeMs: number;
  readonly afterMs: number;
  readonly type: "inner" | "left";
  readonly pick: "all" | "first" | "latest";
}

export interface Grouping extends Unary {
  readonly window: Window;
  readonly keys: readonly string[];
}

export interface AggregateStep extends Grouping {
  readonly kind: "aggregate";
  readonly aggregates: Readonly<Record<string, AggregateNode>>;
}

export interface TopStep extends Grouping {
  readonly kind: "top";
  readonly count: number;
  readonly by: ExprNode;
}

export interface ProcessStep extends Unary {
  readonly kind: "process";
  readonly name: string;
  readonly keys: readonly string[];
  readonly onEvent: (record: Row, state: State, emit: (row: unknown) => void) => unknown;
}

/** A `before` of "forever": longer than all time. */
export const foreverMs = 2e15;

export function inputsOf(step: Step): readonly Step[] {
  switch (step.kind) {
    case "scan":
      return [];
    case "union":
      return step.inputs;
    case "join":
      return [step.left, step.right];
    default:
      return [step.input];
  }
}

/** The same step over other inputs. */
export function withInputs(step: Step, replace: (input: Step) => Step): Step {
  if (step.kind === "scan") return step;
  if (step.kind === "union") return { ...step, inputs: step.inputs.map((input) => replace(input)) };
  if (step.kind === "join") return { ...step, left: replace(step.left), right: replace(step.right) };
  return { ...step, input: replace(step.input) };
}

/** Every step of a plan once, inputs before the steps that read them. */
export function stepsOf(plan: Step): readonly Step[] {
  return [...new Set([...inputsOf(plan).flatMap(stepsOf), plan])];
}

/** Whether some of a step's rows come from a group with no window, and so belong to no one time. */
export function coversAllTime(step: Step): boolean {
  if ((step.kind === "aggregate" || step.kind === "top") && step.window.kind !== "own")
    return step.window.kind === "all";
  return (step.kind === "join" ? [step.left] : inputsOf(step)).some(coversAllTime);
}

export function streamsOf(plan: Step): readonly StreamSpec[] {
  return [...new Set(stepsOf(plan).flatMap((step) => (step.kind === "scan" ? [step.stream] : [])))];
}

export function processesOf(plan: Step): readonly ProcessStep[] {
  return stepsOf(plan).filter((step) => step.kind === "process");
}
