import { invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { type Column, type Input, typeOf } from "../../base/schema/column.ts";
import { type DataType, describeType, isScalar } from "../../base/schema/data-type.ts";
import type { NullOf, Numeric, Typed } from "../../plan/expressions/expr.ts";
import {
  describeNode,
  type ExprNode,
  expectKind,
  numericType,
  plain,
  toNode,
} from "../../plan/expressions/expr-node.ts";

export type AggregateNode = { readonly type: DataType } & (
  | { readonly fn: "count"; readonly arg?: ExprNode }
  | {
      readonly fn: "sum" | "min" | "max" | "avg" | "first" | "last" | "countDistinct" | "stddev";
      readonly arg: ExprNode;
    }
  | { readonly fn: "nthLargest" | "nthSmallest"; readonly arg: ExprNode; readonly rank: number }
  | { readonly fn: "quantile" | "approxQuantile"; readonly arg: ExprNode; readonly share: number }
  /** No plan has `countsRows`. The live form sets it, to be given partials from which it can retract. */
  | { readonly fn: "approxDistinct"; readonly arg: ExprNode; readonly countsRows?: true }
  /** The values in event order. More than `limit` of them make a reject. A user's own aggregate has no limit. */
  | { readonly fn: "collect"; readonly arg: ExprNode; readonly limit?: number | undefined }
);

/** One value made from a group's rows. All of them pass over nulls. */
export class Aggregate<T> {
  /** Carries the value's type for the compiler. It is never set. */
  declare readonly value?: T;
  /** @internal */
  readonly node: AggregateNode;
  /** @internal */
  readonly fold: Fold | undefined;

  /** @internal */
  constructor(node: AggregateNode, fold?: Fold) {
    this.node = node;
    this.fold = fold;
  }
}

type Ordered = string | Numeric | boolean | Date | null;
const nullableFloat: DataType = { kind: "float", nullable: true };

function ordered(value: Typed<unknown>, fn: string): ExprNode {
  const arg = toNode(value);
  if (isScalar(arg.type)) return arg;
  throw invalid(
    `${fn} can't order ${describeNode(arg)}, which is ${describeType(arg.type)}.`,
    "Use one of its fields.",
  );
}

function pick<T>(fn: "min" | "max" | "first" | "last", arg: ExprNode): Aggregate<T> {
  return new Aggregate({ fn, arg, type: arg.type });
}

function ranked<T>(fn: "nthLargest" | "nthSmallest", value: Typed<unknown>, rank: number): Aggregate<T> {
  if (!Number.isInteger(rank) || rank < 1 || rank > limits.rankMax) {
    throw invalid(`${fn} was asked for place ${rank}.`, `Use a whole number from 1 to ${limits.rankMax}.`);
  }
  const arg = ordered(value, fn);
  return new Aggregate({ fn, arg, rank, type: { ...arg.type, nullable: true } });
}

function atShare(fn: "quantile" | "approxQuantile", value: Typed<unknown>, share: number): Aggregate<number | null> {
  if (!(share >= 0 && share <= 1))
    throw invalid(`${fn} was asked for ${share}.`, "Use a share from 0 to 1, such as 0.99.");
  return new Aggregate({ fn, arg: expectKind(toNode(value), "number", fn), share, type: nullableFloat });
}

/** The number of rows, or of those where `value` is not null. */
export function count(...value: [] | [Typed<unknown>]): Aggregate<number> {
  return new Aggregate({ fn: "count", type: plain("int"), ...(value.length > 0 && { arg: toNode(value[0]) }) });
}

export function sum<T extends Numeric | null>(value: Typed<T>): Aggregate<T> {
  const arg = expectKind(toNode(value), "number", "sum");
  return new Aggregate({
    fn: "sum",
    arg,
    type: { ...numericType(arg.type, arg.type, Math.max), nullable: arg.type.nullable },
  });
}

export function avg<T extends Numeric | null>(value: Typed<T>): Aggregate<number | NullOf<T>> {
  const arg = expectKind(toNode(value), "number", "avg");
  return new Aggregate({ fn: "avg", arg, type: { kind: "float", nullable: arg.type.nullable } });
}

export function min<T extends Ordered>(value: Typed<T>): Aggregate<T> {
  return pick("min", ordered(value, "min"));
}

export function max<T extends Ordered>(value: Typed<T>): Aggregate<T> {
  return pick("max", ordered(value, "max"));
}

/** The value of the group's earliest row, by event time and then position. */
export function first<T>(value: Typed<T>): Aggregate<T> {
  return pick("first", toNode(value));
}

/** The value of the group's latest row, by event time and then position. */
export function last<T>(value: Typed<T>): Aggregate<T> {
  return pick("last", toNode(value));
}

/** A list of the group's values, by event time and then position. A group with over 100,000 of them is a reject. */
export function collect<T>(value: Typed<T>): Aggregate<NonNullable<T>[]> {
  const arg = toNode(value);
  const type: DataType = { kind: "list", item: { ...arg.type, nullable: false }, nullable: false };
  return new Aggregate({ fn: "collect", arg, limit: limits.collectedValuesMax, type });
}

/** Counts duplicates, and is null with fewer than `rank` values. */
export function nthLargest<T extends Ordered>(value: Typed<T>, rank: number): Aggregate<T | null> {
  return ranked("nthLargest", value, rank);
}

/** Counts duplicates, and is null with fewer than `rank` values. */
export function nthSmallest<T extends Ordered>(value: Typed<T>, rank: number): Aggregate<T | null> {
  return ranked("nthSmallest", value, rank);
}

export function countDistinct(value: Typed<unknown>): Aggregate<number> {
  return new Aggregate({ fn: "countDistinct", arg: toNode(value), type: plain("int") });
}

/** An estimate of `countDistinct` in fixed memory, with a standard error of 0.8%. It is the same in any order. */
export function approxDistinct(value: Typed<unknown>): Aggregate<number> {
  return new Aggregate({ fn: "approxDistinct", arg: toNode(value), type: plain("int") });
}

/** Exact, and interpolated between the two nearest values. A `share` of 0.5 is the median. */
export function quantile(value: Typed<Numeric | null>, share: number): Aggregate<number | null> {
  return atShare("quantile", value, share);
}

/** An estimate of `quantile` in fixed memory, within 0.4% of its value. It is the same in any order. */
export function approxQuantile(value: Typed<Numeric | null>, share: number): Aggregate<number | null> {
  return atShare("approxQuantile", value, share);
}

/** The sample standard deviation, which is null with fewer than two values. */
export function stddev(value: Typed<Numeric | null>): Aggregate<number | null> {
  return new Aggregate({ fn: "stddev", arg: expectKind(toNode(value), "number", "stddev"), type: nullableFloat });
}

export interface AggregateDefinition<Value, State, Result> {
  readonly returns: Column<Result>;
  start(): State;
  /** Called with each of a group's values that is not null, in event order. */
  add(state: State, value: Value): State;
  finish(state: State): NoInfer<Input<Result>>;
}

/** An aggregate of your own, in plain TypeScript. It sees values in event order, however they arrived. */
export function defineAggregate<Value, State, Result>(
  definition: AggregateDefinition<Value, State, Result>,
): (value: Typed<Value | null>) => Aggregate<Result> {
  const { start, add, finish } = definition;
  if (![start, add, finish].every((fn) => typeof fn === "function")) {
    throw invalid("defineAggregate lacks a function.", "Give it returns, start, add and finish.");
  }
  const fold = { returns: typeOf(definition.returns, '"returns" of defineAggregate'), start, add, finish } as Fold;
  return (value) => {
    const arg = toNode(value);
    return new Aggregate({ fn: "collect", arg, type: { kind: "list", item: arg.type, nullable: false } }, fold);
  };
}

export interface Fold {
  readonly returns: DataType;
  readonly start: () => unknown;
  readonly add: (state: unknown, value: unknown) => unknown;
  readonly finish: (state: unknown) => unknown;
}

/** Whether an aggregate's result can be too large for its type, or too long for its limit. */
export function canOverflow(aggregate: AggregateNode): boolean {
  if (aggregate.fn === "collect") return aggregate.limit !== undefined;
  return aggregate.fn === "sum" && aggregate.type.kind !== "float";
}
