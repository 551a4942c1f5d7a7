import type { Value } from "../../base/live/values.ts";
import { type DataType, type Schema, sameType, typeIn } from "../../base/schema/data-type.ts";
import { plain } from "../../plan/expressions/expr-node.ts";
import { decimalDigitsMax, scaleOf } from "../../plan/expressions/widening.ts";
import { sqlType } from "../text.ts";
import { foldConstant, type LiveExpr, needsSql, type Operand, unary } from "./forms.ts";
import { checkedDecimal } from "./range-checks.ts";

// These are the casts that bring operands to one type. Those that a user asks for are in conversion.ts.

export function castSql(type: DataType, value: string): string {
  return `CAST(${value} AS ${sqlType(type)})`;
}

/** The live form of `castSql`, for a type that is at least as wide as the operand's. */
export function castTo(type: DataType, operand: Operand): LiveExpr | undefined {
  // A bare null has the type of whatever it was first beside.
  if (operand.constant === null) return operand.live;
  const cast = castEachRow(type, operand);
  return cast && operand.constant !== undefined ? foldConstant(type, cast)?.live : cast;
}

function castEachRow(type: DataType, { type: from, live }: Operand): LiveExpr | undefined {
  if (sameType(from, type)) return live;
  if (from.kind === "struct" && type.kind === "struct") return withFields(type.fields, from.fields, live);
  if (from.kind === "list" && type.kind === "list") return withItems(type.item, from.item, live);
  if (from.kind === "int" && type.kind === "float") return live;
  if (from.kind === "int" && type.kind === "bigint") return unary<number>(live, BigInt);
  if (from.kind === "bigint" && type.kind === "float") return unary<bigint>(live, Number);
  if (from.kind === "decimal" && type.kind === "float") return unary(live, decimalToFloat(from.scale));
  const isExact = from.kind === "int" || from.kind === "bigint" || from.kind === "decimal";
  if (!isExact || type.kind !== "decimal" || type.scale < scaleOf(from)) return undefined;
  const factor = powerOfTen(type.scale - scaleOf(from));
  return unary(live, (value: number | bigint) => checkedDecimal(BigInt(value) * factor));
}

/** A step gives a struct only the fields that later steps read. An expression has them all, and the others are null. */
function withFields(wanted: Schema, stored: Schema, live: LiveExpr): LiveExpr | undefined {
  const readers = Object.entries(wanted).map(([name, type]): LiveExpr | undefined => {
    const storedType = typeIn(stored, name);
    const at = Object.keys(stored).indexOf(name);
    return storedType ? castEachRow(type, { type: storedType, live: (fields) => fields[at] ?? null }) : () => null;
  });
  if (!readers.every((read) => read !== undefined)) return undefined;
  return unary<readonly Value[]>(live, (fields) => readers.map((read) => read(fields)));
}

function withItems(wanted: DataType, stored: DataType, live: LiveExpr): LiveExpr | undefined {
  const cast = castEachRow(wanted, { type: stored, live: ([item = null]) => item });
  return cast && unary<readonly Value[]>(live, (items) => items.map((item) => cast([item])));
}

/** For an operator that computes an int, whose call may have been widened to a bigint. */
export function intAs(type: DataType, live: LiveExpr | undefined): LiveExpr | undefined {
  return live && castTo(type, { type: plain("int"), live });
}

/** The greatest power of ten that a float holds exactly. */
const exactExponentMax = 22;

/** DuckDB gives the nearest float. So does a division, if neither of its operands has been rounded. */
function decimalToFloat(scale: number): (units: bigint) => number {
  const divisor = Number(powerOfTen(scale));
  return (units) => {
    const dividend = Number(units);
    if (Number.isSafeInteger(dividend) && scale <= exactExponentMax) return dividend / divisor;
    // A decimal with no places is the exception: DuckDB converts its 128 bits in two halves, and rounds twice.
    if (scale === 0) throw needsSql;
    return Number(`${units}e-${scale}`);
  };
}

export function widestDecimal(scale: number): DataType {
  return { kind: "decimal", precision: decimalDigitsMax, scale, nullable: true };
}

export function powerOfTen(exponent: number): bigint {
  return 10n ** BigInt(exponent);
}
