import type { DataType } from "../../base/schema/data-type.ts";
import { scaleOf } from "../../plan/expressions/widening.ts";
import { castSql, castTo, widestDecimal } from "./casts.ts";
import { binary, type Call, type LiveExpr, type Operand, type OperatorForms, unary } from "./forms.ts";
import { bigintCheckOf, checkedBigint, checkedDecimal, checkedInt } from "./range-checks.ts";

/** One operation, for each of the two ways in which the live path holds a number. Null means that there is no result. */
interface Operation {
  numbers(a: number, b: number): number | null;
  bigints(a: bigint, b: bigint): bigint | null;
}

const sum: Operation = { numbers: (a, b) => a + b, bigints: (a, b) => a + b };
const difference: Operation = { numbers: (a, b) => a - b, bigints: (a, b) => a - b };
const product: Operation = { numbers: (a, b) => a * b, bigints: (a, b) => a * b };
const remainder: Operation = {
  numbers: (a, b) => (b === 0 ? null : a % b),
  bigints: (a, b) => {
    // DuckDB fails on the lowest bigint and -1, since their quotient overflows.
    if (b === -1n) checkedBigint(-a);
    return b === 0n ? null : a % b;
  },
};

export const arithmeticOperators = {
  add: {
    sql: (args, call) => infixSql("+", args, call),
    live: ([a, b], { type }) => inType(type, a, b, sum),
  },
  sub: {
    sql: (args, call) => infixSql("-", args, call),
    live: ([a, b], { type }) => inType(type, a, b, difference),
  },
  mul: {
    sql: (args, call) => infixSql("*", args, call),
    live: ([a, b], { type }) => {
      if (type.kind !== "decimal") return inType(type, a, b, product);
      // The scales of decimals add up, so each factor keeps its own.
      const unitsOf = (factor: Operand) => castTo(widestDecimal(scaleOf(factor.type)), factor);
      return binary<bigint>(unitsOf(a), unitsOf(b), (x, y) => checkedDecimal(x * y));
    },
  },
  div: {
    sql: ([a, b], { type }) => `${castSql(type, a)} / nullif(${castSql(type, b)}, 0)`,
    live: ([a, b], { type }) => binary<number>(castTo(type, a), castTo(type, b), (x, y) => (y === 0 ? null : x / y)),
  },
  mod: {
    sql: ([a, b], { type }) => `${castSql(type, a)} % nullif(${castSql(type, b)}, 0)`,
    live: ([a, b], { type }) => inType(type, a, b, remainder),
  },
  neg: {
    sql: ([a], { type }) => castSql(type, `-(${a})`),
    live: ([a], { type }) => {
      if (type.kind === "float") return unary<number>(a.live, (value) => -value);
      if (type.kind === "int") return unary<number>(a.live, (value) => checkedInt(-value));
      const checked = bigintCheckOf(type);
      return unary<bigint>(castTo(type, a), (value) => checked(-value));
    },
  },
  abs: {
    sql: ([a], { type }) => castSql(type, `abs(${a})`),
    live: ([a], { type }) => {
      if (type.kind === "int" || type.kind === "float") return unary(a.live, Math.abs);
      const checked = bigintCheckOf(type);
      return unary<bigint>(castTo(type, a), (value) => checked(value < 0n ? -value : value));
    },
  },
} satisfies Record<string, OperatorForms>;

/** Decimals are widened first, so that arithmetic doesn't overflow the precision of its operands. */
function infixSql(symbol: string, operands: readonly string[], { args, type }: Call): string {
  const widened = operands.map((operand, at) => {
    const from = args[at]?.type;
    return from?.kind === "decimal" ? castSql(widestDecimal(from.scale), operand) : operand;
  });
  return castSql(type, widened.join(` ${symbol} `));
}

/** Casts both operands to the result's type, and computes in that type. */
function inType(type: DataType, a: Operand, b: Operand, { numbers, bigints }: Operation): LiveExpr | undefined {
  const left = castTo(type, a);
  const right = castTo(type, b);
  if (type.kind === "float") return binary(left, right, numbers);
  if (type.kind === "int") return unary(binary(left, right, numbers), checkedInt);
  return unary(binary(left, right, bigints), bigintCheckOf(type));
}
