import { type DataType, isNumeric, sameType, typeIn } from "../../base/schema/data-type.ts";
import { call, type ExprNode, toNode } from "./expr-node.ts";

export const decimalDigitsMax = 38;

/** An int ends at 2^53, and a bigint at 2^63. */
const integerDigits = { int: 16, bigint: 19 };

export function scaleOf(type: DataType): number {
  return type.kind === "decimal" ? type.scale : 0;
}

/** The most digits that a number of this type has before its point. */
function wholeDigitsOf(type: DataType): number {
  if (type.kind === "decimal") return type.precision - type.scale;
  return type.kind === "int" || type.kind === "bigint" ? integerDigits[type.kind] : Infinity;
}

/** The narrowest type that takes the values of both with no rounding. Undefined if there is none. */
export function widerType(a: DataType, b: DataType): DataType | undefined {
  const nullable = a.nullable || b.nullable;
  if (a.kind === "list" && b.kind === "list") {
    const item = widerType(a.item, b.item);
    return item && { kind: "list", item, nullable };
  }
  if (a.kind === "struct" && b.kind === "struct") {
    if (Object.keys(a.fields).length !== Object.keys(b.fields).length) return undefined;
    const fields: Record<string, DataType> = {};
    for (const [name, own] of Object.entries(a.fields)) {
      const other = typeIn(b.fields, name);
      const wider = other && widerType(own, other);
      if (!wider) return undefined;
      fields[name] = wider;
    }
    return { kind: "struct", fields, nullable };
  }
  if (sameType(a, b)) return { ...a, nullable };
  return isNumeric(a) && isNumeric(b) ? widerNumber(a, b, nullable) : undefined;
}

function widerNumber(a: DataType, b: DataType, nullable: boolean): DataType | undefined {
  const kinds = [a.kind, b.kind];
  // A float holds every int, but would round a bigint or a decimal.
  if (kinds.includes("float")) return kinds.includes("int") ? { kind: "float", nullable } : undefined;
  if (!kinds.includes("decimal")) return { kind: "bigint", nullable };
  const scale = Math.max(scaleOf(a), scaleOf(b));
  // Where the digits run out, the places are kept, and a value that is then too large is a reject.
  const precision = Math.min(Math.max(wholeDigitsOf(a), wholeDigitsOf(b)) + scale, decimalDigitsMax);
  return { kind: "decimal", precision, scale, nullable };
}

/** A value as a wider type. Unless it is a bare null, each of its decimals must keep all of its places. */
export function widenNode(value: ExprNode, type: DataType): ExprNode {
  if (sameType(value.type, type)) return value;
  return call("widen", type, [isBareNull(value) ? toNode(null, type) : value]);
}

export function isBareNull(value: ExprNode): boolean {
  return value.kind === "literal" && value.text === null;
}

/** Whether some number in a value may have too many digits for the type that it is converted to. */
export function mayNotFit(from: DataType, to: DataType): boolean {
  if (from.kind === "list" && to.kind === "list") return mayNotFit(from.item, to.item);
  if (from.kind === "struct" && to.kind === "struct")
    return Object.entries(from.fields).some(([name, field]) => mayNotFit(field, typeIn(to.fields, name) ?? field));
  if (to.kind !== "decimal") return false;
  // Rounding can add a digit, as when 9.99 becomes 10.0.
  const carry = scaleOf(from) > to.scale ? 1 : 0;
  return wholeDigitsOf(from) + carry > wholeDigitsOf(to);
}
