import { limits } from "../../base/limits.ts";
import { type CalendarUnit, calendarUnits, calendarWindowAt } from "../../base/time/calendar.ts";
import { allTime, intersect, type Range, type Ranges, stretch, subtract, union } from "../../base/time/ranges.ts";
import { functionOf, nodesAt, type TreeNode, valueAt } from "./json-tree.ts";

// What the expressions of a plan say about times. DuckDB has resolved their names and folded their constants, `now()`
// among them. An expression that isn't understood here says nothing, which is always safe.

/**
 * The values that some columns, by their index, can have in the rows that matter. Any other column can have any value.
 * A time is in whole milliseconds, and a date is its midnight in UTC.
 */
export type ColumnRanges = ReadonlyMap<number, Ranges>;

export const anyValues: ColumnRanges = new Map();

const dayMs = 86_400_000;
const timeTypes: readonly unknown[] = ["TIMESTAMP WITH TIME ZONE", "TIMESTAMP", "DATE"];

export function both(a: ColumnRanges, b: ColumnRanges): ColumnRanges {
  const narrowed = [...b].map(([column, ranges]) => [column, intersect(a.get(column) ?? [allTime], ranges)] as const);
  return new Map([...a, ...narrowed]);
}

function either(a: ColumnRanges, b: ColumnRanges): ColumnRanges {
  return new Map([...a].map(([column, ranges]) => [column, union(ranges, b.get(column) ?? [allTime])]));
}

/** What follows from a condition being true, or with an `outcome` of false, from its being false. Null is neither. */
export function rangesWhere(condition: TreeNode, outcome = true): ColumnRanges {
  const operands = nodesAt(condition, "children");
  const [first] = operands;
  if (!first) return anyValues;
  if (condition.type === "OPERATOR_NOT") return rangesWhere(first, !outcome);
  if (condition.type === "CONJUNCTION_AND" || condition.type === "CONJUNCTION_OR") {
    const needsAll = (condition.type === "CONJUNCTION_AND") === outcome;
    return operands.map((operand) => rangesWhere(operand, outcome)).reduce(needsAll ? both : either);
  }
  // DuckDB puts a comparison's constant on its right.
  const constants = operands.slice(1).map(constantOf);
  const passing = constants.every((each) => each !== undefined) ? passingValues(condition, constants) : undefined;
  if (!passing) return anyValues;
  const ranges = intersect(union(passing), [allTime]);
  return rangesGiving(first, outcome ? ranges : subtract([allTime], ranges));
}

/** The whole numbers on each side of a constant. They are the same unless it has a fraction of a millisecond. */
interface Constant {
  readonly floor: number;
  readonly ceiling: number;
}

function constantOf(expression: TreeNode): Constant | undefined {
  const value = expression.type === "VALUE_CONSTANT" ? valueAt(expression, "value", "value") : undefined;
  if (typeof value !== "number" && typeof value !== "string") return undefined;
  const exactly = (whole: number): Constant => ({ floor: whole, ceiling: whole });
  switch (valueAt(expression, "value", "type", "id")) {
    case "BIGINT":
      return exactly(Number(value));
    case "DATE":
      return exactly(Number(value) * dayMs);
    case "TIMESTAMP":
    case "TIMESTAMP WITH TIME ZONE": {
      const whole = Number(BigInt(value) / 1000n);
      const fraction = Math.sign(Number(BigInt(value) % 1000n));
      return { floor: whole + Math.min(fraction, 0), ceiling: whole + Math.max(fraction, 0) };
    }
    default:
      return undefined;
  }
}

/** Exactly the values that pass a comparison with some constants. */
function passingValues(comparison: TreeNode, constants: readonly Constant[]): Range[] | undefined {
  const [first, second] = constants;
  if (!first) return undefined;
  const start = (bound: Constant, isIncluded: unknown): number => (isIncluded ? bound.ceiling : bound.floor + 1);
  const end = (bound: Constant, isIncluded: unknown): number => (isIncluded ? bound.floor + 1 : bound.ceiling);
  switch (comparison.type) {
    case "COMPARE_EQUAL":
    case "COMPARE_IN":
      return constants.map((each) => ({ from: start(each, true), to: end(each, true) }));
    case "COMPARE_GREATERTHAN":
    case "COMPARE_GREATERTHANOREQUALTO":
      return [{ from: start(first, comparison.type !== "COMPARE_GREATERTHAN"), to: allTime.to }];
    case "COMPARE_LESSTHAN":
    case "COMPARE_LESSTHANOREQUALTO":
      return [{ from: allTime.from, to: end(first, comparison.type !== "COMPARE_LESSTHAN") }];
    case "COMPARE_BETWEEN": {
      const from = start(first, valueAt(comparison, "function_data", "lower_inclusive"));
      return second && [{ from, to: end(second, valueAt(comparison, "function_data", "upper_inclusive")) }];
    }
    default:
      return undefined;
  }
}

/** What follows from an expression having a value in some ranges. */
export function rangesGiving(expression: TreeNode, ranges: Ranges): ColumnRanges {
  if (expression.type === "BOUND_REF") return new Map([[Number(expression.index), ranges]]);
  const call = risingCall(expression);
  return call ? rangesGiving(call.input, mapEnds(ranges, call.firstReaching)) : anyValues;
}

/** Moves the ends of some ranges, except for open ones. */
export function mapEnds(ranges: Ranges, move: (end: number) => number): Ranges {
  const moved = (end: number): number => (end === allTime.from || end === allTime.to ? end : move(end));
  return stretch(ranges, ({ from, to }) => ({ from: moved(from), to: moved(to) }));
}

/** A function of one time, whose value never falls as that time rises. */
interface RisingCall {
  readonly input: TreeNode;
  /** The first input for which it is at least `value`. */
  firstReaching(value: number): number;
}

function risingCall(call: TreeNode): RisingCall | undefined {
  const operands = nodesAt(call, "children");
  const isTime = (node: TreeNode): boolean => timeTypes.includes(valueAt(node, "return_type", "id"));
  const [input] = operands.filter(isTime);
  if (!input || operands.length > 2) return undefined;
  const argument = valueAt(
    operands.find((operand) => operand.type === "VALUE_CONSTANT"),
    "value",
    "value",
  );
  const rising = (firstReaching: RisingCall["firstReaching"]): RisingCall => ({ input, firstReaching });
  switch (functionOf(call)) {
    case "__cast":
      if (!isTime(call)) return undefined;
      return rising(valueAt(call, "return_type", "id") === "DATE" ? roundUpTo("day") : (value) => value);
    case "date_trunc":
    case "datetrunc": {
      const unit = calendarUnits.find((each) => each === String(argument).toLowerCase());
      return unit && rising(roundUpTo(unit));
    }
    case "year":
      return rising((year) => new Date(0).setUTCFullYear(Math.min(Math.max(year, -20_000), 20_000)));
    case "epoch_ms":
      return rising((value) => value);
    case "+":
    case "-": {
      const ms = intervalMs(argument);
      return ms === undefined ? undefined : rising((value) => (functionOf(call) === "+" ? value - ms : value + ms));
    }
    default:
      return undefined;
  }
}

function roundUpTo(unit: CalendarUnit): (time: number) => number {
  return (time) => calendarWindowAt(time - 1, unit, "UTC").to;
}

/** Months have no one length. Days do, in UTC. */
function intervalMs(interval: unknown): number | undefined {
  const micros = valueAt(interval, "micros");
  if (valueAt(interval, "months") !== 0 || typeof micros !== "number" || micros % 1000 !== 0) return undefined;
  const ms = Number(valueAt(interval, "days")) * dayMs + micros / 1000;
  return Math.abs(ms) <= limits.durationMsMax ? ms : undefined;
}
