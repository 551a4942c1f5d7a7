import { insertSorted, itemAt, type Order, removeSorted, type SortedList } from "../../../base/live/sorted-list.ts";
import { bytesOfValue, comparatorOf, type Value } from "../../../base/live/values.ts";
import { exprSql } from "../../../sql/expr-sql.ts";
import { type Accumulator, carriedList, concatenated, type Definition, type NodeOf, oneColumn } from "./definition.ts";
import { everyValue } from "./event-order.ts";
import { changeSorted, mergeSorted } from "./sorted-items.ts";

export const minOrMax: Definition<"min" | "max"> = {
  sql: ({ fn, arg }) => oneColumn(`${fn}(${exprSql(arg)})`, (partial) => `${fn}(${partial})`),

  live: (aggregate, mayRetract) => (mayRetract ? allValues(aggregate, 1) : bestValue(aggregate)),
};

export const nth: Definition<"nthSmallest" | "nthLargest"> = {
  sql(aggregate) {
    const { arg, rank } = aggregate;
    return oneColumn(
      `${wantsLargest(aggregate) ? "max" : "min"}(${exprSql(arg)}, ${rank})`,
      (partial) => `${bestFirstSql(aggregate, concatenated(partial))}[1:${rank}]`,
      (partial) => `${partial}[${rank}]`,
    );
  },

  live: (aggregate, mayRetract) => (mayRetract ? allValues(aggregate, aggregate.rank) : bestValues(aggregate)),
};

type Extreme = NodeOf<"min" | "max" | "nthSmallest" | "nthLargest">;

function wantsLargest({ fn }: Extreme): boolean {
  return fn === "max" || fn === "nthLargest";
}

/** The best value is the one that the function looks for: the smallest for `min`, and the largest for `max`. */
function bestFirst(aggregate: Extreme): Order<Value> {
  const ascending = comparatorOf(aggregate.arg.type);
  return wantsLargest(aggregate) ? (a, b) => ascending(b, a) : ascending;
}

function bestFirstSql(aggregate: Extreme, values: string): string {
  return `list_sort(${values}, '${wantsLargest(aggregate) ? "DESC" : "ASC"}')`;
}

function bestValue(aggregate: NodeOf<"min" | "max">): Accumulator<{ best: Value }> {
  const order = bestFirst(aggregate);
  const add = (state: { best: Value }, value: Value): number => {
    const before = state.best;
    if (before !== null && order(value, before) >= 0) return 0;
    state.best = value;
    return bytesOfValue(value) - bytesOfValue(before);
  };
  return {
    source: aggregate,
    partials: ([best = ""]) => [{ sql: best, type: { ...aggregate.arg.type, nullable: true } }],
    start: () => ({ best: null }),
    add,
    absorb: (state, [best = null]) => (best === null ? 0 : add(state, best)),
    result: (state) => state.best,
  };
}

interface BestValues {
  readonly values: SortedList<Value>;
  count: number;
}

/** Keeps only the best `rank` values, so the last of them is the result. */
function bestValues(aggregate: NodeOf<"nthSmallest" | "nthLargest">): Accumulator<BestValues> {
  const order = bestFirst(aggregate);
  const result = ({ values, count }: BestValues): Value =>
    count < aggregate.rank ? null : (itemAt(values, -1) ?? null);
  const add = (state: BestValues, value: Value): number => {
    const worst = result(state);
    if (worst !== null && order(value, worst) >= 0) return 0;
    insertSorted(state.values, value, order);
    if (worst === null) {
      state.count++;
      return bytesOfValue(value);
    }
    removeSorted(state.values, worst, order);
    return bytesOfValue(value) - bytesOfValue(worst);
  };
  return {
    source: aggregate,
    partials: ([values = ""]) => [carriedList(values, aggregate.arg.type)],
    start: () => ({ values: [], count: 0 }),
    add,
    absorb: (state, [values]) => (values as Value[]).reduce((bytes: number, value) => bytes + add(state, value), 0),
    result,
  };
}

/** Keeps every value, since any of them can become the result once better ones are retracted. */
function allValues(aggregate: Extreme, rank: number): Accumulator<SortedList<Value>> {
  const order = bestFirst(aggregate);
  return {
    ...everyValue(aggregate.arg, (values) => bestFirstSql(aggregate, values)),
    start: () => [],
    add(values, value, _row, sign) {
      changeSorted(values, value, order, sign);
      return sign * bytesOfValue(value);
    },
    absorb(values, [carried]) {
      const added = carried as Value[];
      mergeSorted(values, added, order);
      return added.reduce((bytes: number, value) => bytes + bytesOfValue(value), 0);
    },
    result: (values) => itemAt(values, rank - 1) ?? null,
  };
}
