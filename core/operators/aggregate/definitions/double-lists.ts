import { bytesOfValue } from "../../../base/live/values.ts";
import { plain } from "../../../plan/expressions/expr-node.ts";
import { exprSql } from "../../../sql/expr-sql.ts";
import {
  type Accumulator,
  carriedList,
  concatenated,
  type NodeOf,
  oneColumn,
  type PartialAggregate,
  skipNulls,
} from "./definition.ts";
import { doubleCaster } from "./doubles.ts";

// `quantile` and `stddev` both keep all of a group's values, as doubles.

type OfDoubles = NodeOf<"quantile" | "stddev">;

export function doublesPartial(aggregate: OfDoubles, finish: (values: string) => string): PartialAggregate {
  return oneColumn(`list(${exprSql(aggregate.arg)}::DOUBLE)${skipNulls(aggregate)}`, concatenated, finish);
}

export interface DoublesState<State extends { count: number }> {
  start(): State;
  /** Gives an empty state its values, which are in order. That is much quicker than adding each. */
  fill(state: State, values: readonly number[]): void;
  change(state: State, value: number, sign: 1 | -1): void;
  result(state: State): number | null;
}

const doubleBytes = bytesOfValue(0);

export function doublesAccumulator<State extends { count: number }>(
  aggregate: OfDoubles,
  { start, fill, change, result }: DoublesState<State>,
): Accumulator<State> {
  const toDouble = doubleCaster(aggregate.arg.type);
  return {
    source: aggregate,
    partials: ([values]) => [carriedList(`list_sort(${values})`, plain("float"))],
    start,
    add(state, value, _row, sign) {
      change(state, toDouble(value), sign);
      return sign * doubleBytes;
    },
    absorb(state, [carried]) {
      const values = carried as number[];
      if (state.count === 0) fill(state, values);
      else for (const value of values) change(state, value, 1);
      return values.length * doubleBytes;
    },
    result,
  };
}
