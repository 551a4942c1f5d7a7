import { decimalText, type Value } from "../../../base/live/values.ts";
import type { DataType } from "../../../base/schema/data-type.ts";
import { type ExprNode, plain } from "../../../plan/expressions/expr-node.ts";
import { exprSql } from "../../../sql/expr-sql.ts";
import { countColumn } from "./counts.ts";
import {
  type Accumulator,
  type Definition,
  type NodeOf,
  type Overflow,
  type PartialAggregate,
  type SavedColumn,
  skipNulls,
} from "./definition.ts";
import { decimalToDouble, hugeintToDouble } from "./doubles.ts";
import { everyValue } from "./event-order.ts";
import { addFloat, emptyFloatSum, type FloatSum, roundedSum } from "./float-sum.ts";
import { decimalTextSql, scaleOf, sumOfUnitsSql, unitsSql } from "./units.ts";

// Only for floats can the two forms differ: DuckDB rounds after each addition, and the live form only once.

export const sum: Definition<"sum"> = {
  sql: (aggregate) => sumAndCount(aggregate, (sum) => sum),

  live(aggregate, mayRetract) {
    if (aggregate.arg.type.kind === "float") return floatTotal(aggregate, mayRetract, (sum) => sum);
    return exactTotal(aggregate, (total) => sumOfType(total, aggregate.type));
  },
};

export const avg: Definition<"avg"> = {
  sql: (aggregate) => sumAndCount(aggregate, (sum, count) => `${sum}::DOUBLE / ${count}`),

  live(aggregate, mayRetract) {
    const { type } = aggregate.arg;
    if (type.kind === "float") return floatTotal(aggregate, mayRetract, (sum, count) => sum / count);
    return exactTotal(aggregate, (total) => sumAsDouble(total, type) / total.count);
  },
};

type Summing = NodeOf<"sum" | "avg">;

function sumAndCount(aggregate: Summing, result: (sum: string, count: string) => string): PartialAggregate {
  return {
    columns: [
      { make: `sum(${exprSql(aggregate.arg)})`, merge: (partial) => `sum(${partial})`, saved: savedSum(aggregate.arg) },
      countColumn(skipNulls(aggregate)),
    ],
    finish: ([sum = "", count = ""]) => `CASE WHEN ${count} > 0 THEN ${result(sum, count)} END`,
  };
}

/** Values with no more digits than this would have to be ten billion for their sum to overflow. */
const narrowDigitsMax = 28;

/** An exact sum is saved as the text of its units, since it may pass 38 digits and later come back. */
function savedSum(arg: ExprNode): SavedColumn | undefined {
  const { type } = arg;
  if (type.kind === "float") return undefined;
  const value = exprSql(arg);
  const scale = scaleOf(type);
  const isWide = type.kind === "decimal" && type.precision > narrowDigitsMax;
  return {
    make: isWide ? sumOfUnitsSql(unitsSql(value)) : unitsSql(`sum(${value})`),
    merge: sumOfUnitsSql,
    // It fails as DuckDB's own sum does, so that the same fallback takes over.
    restore: (units) => `CASE WHEN length(ltrim(${units}, '-0')) > ${sumDigits} THEN error('Overflow in SUM')
      ELSE ${decimalTextSql(units, scale)} END::DECIMAL(${sumDigits}, ${scale})`,
  };
}

/** The sum is `small` plus `large`. Ints go into `small` for as long as it is exact, since a bigint is far slower. */
interface ExactTotal {
  count: number;
  small: number;
  large: bigint;
}

function exactTotal(aggregate: Summing, result: (total: ExactTotal) => Value | Overflow): Accumulator<ExactTotal> {
  const areInts = aggregate.arg.type.kind === "int";
  return {
    source: aggregate,
    partials: ([sum, count = ""]) => [
      { sql: `coalesce(${sum}::VARCHAR, '0')`, type: plain("string") },
      { sql: count, type: plain("int") },
    ],
    start: () => ({ count: 0, small: 0, large: 0n }),
    add(total, value, _row, sign) {
      total.count += sign;
      if (areInts) addInt(total, sign * (value as number));
      else total.large += sign > 0 ? (value as bigint) : -(value as bigint);
      return 0;
    },
    absorb(total, [sum, count]) {
      total.count += count as number;
      const units = BigInt((sum as string).replace(".", ""));
      if (areInts && Number.isSafeInteger(Number(units))) addInt(total, Number(units));
      else total.large += units;
      return 0;
    },
    result: (total) => (total.count > 0 ? result(total) : null),
  };
}

function addInt(total: ExactTotal, value: number): void {
  const small = total.small + value;
  if (Math.abs(small) <= Number.MAX_SAFE_INTEGER) {
    total.small = small;
    return;
  }
  total.large += BigInt(total.small) + BigInt(value);
  total.small = 0;
}

/** A sum of decimals has DuckDB's greatest precision, whatever its values have. */
const sumDigits = 38;
const sumUnitsLimit = 10n ** BigInt(sumDigits);

function fitsDecimal(units: bigint): boolean {
  return units < sumUnitsLimit && -units < sumUnitsLimit;
}

function sumOfType({ small, large }: ExactTotal, type: DataType): Value | Overflow {
  if (type.kind === "int" && large === 0n) return small;
  const units = large + BigInt(small);
  if (type.kind === "decimal") return fitsDecimal(units) ? units : { overflow: decimalText(units, type.scale) };
  if (type.kind === "bigint") return BigInt.asIntN(64, units) === units ? units : { overflow: String(units) };
  return Number.isSafeInteger(Number(units)) ? Number(units) : { overflow: String(units) };
}

function sumAsDouble({ small, large }: ExactTotal, type: DataType): number {
  if (type.kind !== "decimal") return large === 0n ? small : hugeintToDouble(large + BigInt(small));
  // A sum that no decimal can hold is text in `aggregateDirectly`, and is cast from that.
  return fitsDecimal(large) ? decimalToDouble(large, sumDigits, type.scale) : Number(decimalText(large, type.scale));
}

interface FloatTotal {
  count: number;
  readonly sum: FloatSum;
}

function floatTotal(
  aggregate: Summing,
  mayRetract: boolean,
  result: (sum: number, count: number) => number,
): Accumulator<FloatTotal> {
  const fromSums: Accumulator<FloatTotal> = {
    source: aggregate,
    partials: ([sum, count = ""]) => [
      { sql: `coalesce(${sum}, 0)`, type: plain("float") },
      { sql: count, type: plain("int") },
    ],
    start: () => ({ count: 0, sum: emptyFloatSum() }),
    add(total, value, _row, sign) {
      total.count += sign;
      addFloat(total.sum, value as number, sign);
      return 0;
    },
    absorb(total, [sum, count]) {
      total.count += count as number;
      addFloat(total.sum, sum as number, 1);
      return 0;
    },
    result: ({ sum, count }) => (count > 0 ? result(roundedSum(sum), count) : null),
  };
  if (!mayRetract) return fromSums;
  // DuckDB's sum is rounded already, so taking a large value back out of it would take the small ones with it.
  return {
    ...fromSums,
    ...everyValue(aggregate.arg),
    absorb(total, [carried]) {
      const values = carried as number[];
      total.count += values.length;
      for (const value of values) addFloat(total.sum, value, 1);
      return 0;
    },
  };
}
