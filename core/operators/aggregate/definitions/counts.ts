import { bytesOfValue, type Value } from "../../../base/live/values.ts";
import { plain } from "../../../plan/expressions/expr-node.ts";
import { exprSql } from "../../../sql/expr-sql.ts";
import type { AggregateNode } from "../functions.ts";
import {
  type Accumulator,
  carriedList,
  concatenated,
  type Definition,
  oneColumn,
  type PartialAggregate,
  type PartialColumn,
  skipNulls,
} from "./definition.ts";
import { everyValue } from "./event-order.ts";

export function countColumn(filter: string): PartialColumn {
  return { make: `count(*)${filter}`, merge: (partial) => `sum(${partial})::BIGINT` };
}

export const count: Definition<"count"> = {
  sql: (aggregate) => ({ columns: [countColumn(skipNulls(aggregate))], finish: ([count = ""]) => count }),

  live: (aggregate): Accumulator<{ count: number }> => ({
    source: aggregate,
    partials: ([count = ""]) => [{ sql: count, type: plain("int") }],
    start: () => ({ count: 0 }),
    add(state, _value, _row, sign) {
      state.count += sign;
      return 0;
    },
    absorb(state, [count]) {
      state.count += count as number;
      return 0;
    },
    result: (state) => state.count,
  }),
};

export const countDistinct: Definition<"countDistinct"> = {
  sql: (aggregate) => distinctPartial(aggregate, exprSql(aggregate.arg), (count) => count),

  live: (aggregate, mayRetract): Accumulator<Tally> => ({
    source: aggregate,
    partials: ([values = ""]) => [carriedList(values, aggregate.arg.type)],
    // A retraction needs to know how many rows have each value, which a list of the distinct ones doesn't say.
    ...(mayRetract && everyValue(aggregate.arg)),
    start: emptyTally,
    add: (state, value, _row, sign) => tally(state, value, sign),
    absorb: (state, [values]) =>
      (values as Value[]).reduce((bytes: number, value) => bytes + tally(state, value, 1), 0),
    result: (state) => state.distinct,
  }),
};

/** Lists the different values of some SQL, and makes the result from their number. */
export function distinctPartial(
  aggregate: AggregateNode,
  value: string,
  result: (count: string) => string,
): PartialAggregate {
  return oneColumn(
    `list(DISTINCT ${value})${skipNulls(aggregate)}`,
    (partial) => `list_distinct(${concatenated(partial)})`,
    (partial) => result(`coalesce(len(${partial}), 0)`),
  );
}

export interface Tally {
  /** A count of zero stays for a while, because V8 takes ever longer to delete and set one key of a large map. */
  readonly counts: Map<Value, number>;
  distinct: number;
}

export function emptyTally(): Tally {
  return { counts: new Map(), distinct: 0 };
}

/** What a map spends on an entry, beside its key. */
const entryBytes = 32;

/** Adds so many rows of a value, or retracts one. Returns the bytes that the tally grew by. */
export function tally(state: Tally, value: Value, by: number): number {
  const key = typeof value === "object" ? nestedKey(value) : value;
  const before = state.counts.get(key);
  const after = (before ?? 0) + by;
  state.counts.set(key, after);
  if (!before || !after) state.distinct += Math.sign(by);
  if (before === undefined) return entryBytes + bytesOfValue(key);
  return state.counts.size > 2 * state.distinct ? -dropZeros(state) : 0;
}

/** Returns the bytes that were freed. */
function dropZeros({ counts }: Tally): number {
  let bytes = 0;
  for (const [key, count] of counts) {
    if (count > 0) continue;
    counts.delete(key);
    bytes += entryBytes + bytesOfValue(key);
  }
  return bytes;
}

/** A map compares arrays by identity, so their key is text, which is the same only for values that are equal. */
function nestedKey(value: Value): string {
  if (typeof value === "string") return JSON.stringify(value);
  return typeof value === "object" && value !== null ? `[${value.map(nestedKey)}]` : String(value);
}
