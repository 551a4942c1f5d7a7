import { invalid } from "../../base/errors.ts";
import { type DataType, describeType, isNumeric, sameType } from "../../base/schema/data-type.ts";
import { toDuckValue } from "../../base/schema/values.ts";

export const operators = [
  "eq",
  "ne",
  "gt",
  "gte",
  "lt",
  "lte",
  "isIn",
  "and",
  "or",
  "not",
  "isNull",
  "coalesce",
  "when",
  "add",
  "sub",
  "mul",
  "div",
  "mod",
  "abs",
  "round",
  "floor",
  "ceil",
  "convert",
  "lower",
  "upper",
  "trim",
  "length",
  "concat",
  "contains",
  "startsWith",
  "endsWith",
  "matches",
  "substring",
  "replace",
  "epochMs",
  "shift",
  "datePart",
  "zone",
  "field",
  "neg",
  "divExactly",
  "toDecimal",
  "widen",
  "since",
  "get",
  "as",
  "asOrNull",
  "unquote",
  "listLength",
  "listContains",
  "at",
] as const;
export type Operator = (typeof operators)[number];

/** An expression in a plan. It is part of a job's version, so its fields and their order must not change. */
export type ExprNode = { readonly type: DataType } & (
  | { readonly kind: "column"; readonly name: string }
  /** Held as text, so that a plan is plain JSON. */
  | { readonly kind: "literal"; readonly text: string | null }
  | { readonly kind: "call"; readonly operator: Operator; readonly args: readonly ExprNode[] }
  /** One that `isOurs` was written by the engine, and can't fail. */
  | {
      readonly kind: "sql";
      readonly parts: readonly string[];
      readonly args: readonly ExprNode[];
      readonly isOurs?: true;
    }
);

/** The key under which a builder holds its node, where no column's name can collide with it. */
export const node: unique symbol = Symbol("node");

export function describeNode(expr: ExprNode): string {
  if (expr.kind === "column") return `column "${expr.name}"`;
  if (expr.kind === "literal") return JSON.stringify(expr.text);
  const [owner, field] = expr.kind === "call" && expr.operator === "field" ? expr.args : [];
  return owner && field ? `field ${describeNode(field)} of ${describeNode(owner)}` : "the expression";
}

/** A call of an operator. Unless `nullable` says otherwise, it can be null if any of its arguments can. */
export function call(operator: Operator, type: DataType, args: readonly ExprNode[], nullable?: boolean): ExprNode {
  return {
    kind: "call",
    operator,
    args,
    type: { ...type, nullable: nullable ?? args.some((arg) => arg.type.nullable) },
  };
}

/** A type that is not nullable. */
export function plain(kind: "string" | "int" | "bigint" | "float" | "boolean" | "timestamp"): DataType {
  return { kind, nullable: false };
}

/**
 * The node of an expression, or of a bare value. `beside` is the type that a bare value meets, which decides what it
 * means: beside a timestamp, text is a time.
 */
export function toNode(value: unknown, beside?: DataType): ExprNode {
  if (typeof value === "object" && value !== null && node in value) return value[node] as ExprNode;
  if (value === null) return { kind: "literal", text: null, type: { ...(beside ?? plain("string")), nullable: true } };
  const type = literalType(value, beside);
  const checked = toDuckValue(value, type, "a value in the expression");
  const text = typeof checked === "object" && checked && "micros" in checked ? checked.micros : checked;
  return { kind: "literal", text: String(text), type };
}

function literalType(value: unknown, beside: DataType | undefined): DataType {
  if (value instanceof Date || (beside?.kind === "timestamp" && typeof value === "string")) return plain("timestamp");
  const digits = beside?.kind === "decimal" ? /^-?(\d+)(?:\.(\d+))?$/.exec(String(value)) : null;
  if (digits) {
    const scale = digits[2]?.length ?? 0;
    return { kind: "decimal", precision: Math.min((digits[1]?.length ?? 1) + scale, 38), scale, nullable: false };
  }
  if (typeof value === "number") return plain(Number.isSafeInteger(value) ? "int" : "float");
  if (typeof value === "string") return plain("string");
  if (typeof value === "bigint") return plain("bigint");
  if (typeof value === "boolean") return plain("boolean");
  throw invalid(
    `An expression was expected, and ${value === undefined ? "undefined" : `a plain ${typeof value}`} was given.`,
    "Use a column, a value or an expression; for plain TypeScript, use map or filter. Name an aggregate or previous() in aggregate or over, and compute with it in a later extend.",
  );
}

export const sinceRemedy = "For the milliseconds between two times, use .since(other).";
const typeJsonFirst = "Give the JSON a type first, such as with .as(t.int()) or .as(t.list(t.string())).";

export function expectKind(expr: ExprNode, wanted: "number" | DataType["kind"], operation: string): ExprNode {
  if (wanted === "boolean" && expr.kind === "sql") return { ...expr, type: { kind: "boolean", nullable: true } };
  if (wanted === "number" ? isNumeric(expr.type) : expr.type.kind === wanted) return expr;
  throw invalid(
    `${operation} needs ${wanted === "int" ? "an" : "a"} ${wanted}, and ${describeNode(expr)} is ${describeType(expr.type)}.`,
    remedyFor(expr.type, operation),
  );
}

function remedyFor({ kind }: DataType, operation: string): string {
  if (kind === "json") return typeJsonFirst;
  if (kind === "timestamp" && operation === "sub") return sinceRemedy;
  return "Use another column, or convert it first.";
}

export function conditionNode(condition: unknown, operation: string): ExprNode {
  if (typeof condition !== "boolean") return expectKind(toNode(condition), "boolean", operation);
  throw invalid(
    `The condition of ${operation} is a plain boolean, the same for every row.`,
    "Use .eq() and the like, not ===, or a plain TypeScript step such as filter or map.",
  );
}

/** The type that holds the values of both, or an error. */
export function commonType(a: ExprNode, b: ExprNode, operation: string): DataType {
  if (sameType(a.type, b.type) || (b.kind === "literal" && b.text === null)) return a.type;
  if (a.kind === "literal" && a.text === null) return b.type;
  if (isNumeric(a.type) && isNumeric(b.type)) return numericType(a.type, b.type, Math.max);
  throw invalid(
    `${operation} can't mix ${describeNode(a)}, which is ${describeType(a.type)}, with ${describeNode(b)}, which is ${describeType(b.type)}.`,
    a.type.kind === "json" || b.type.kind === "json" ? typeJsonFirst : "Give both the same type.",
  );
}

/** The type of arithmetic on two numbers. For a decimal, `scaleOf` gives its scale from those of the operands. */
export function numericType(a: DataType, b: DataType, scaleOf: (a: number, b: number) => number): DataType {
  const kinds = [a.kind, b.kind];
  if (kinds.includes("float")) return plain("float");
  if (!kinds.includes("decimal")) return plain(kinds.includes("bigint") ? "bigint" : "int");
  const scale = scaleOf(a.kind === "decimal" ? a.scale : 0, b.kind === "decimal" ? b.scale : 0);
  if (scale > 37) throw invalid(`The result would have ${scale} decimal places.`, "Round an operand first.");
  return { kind: "decimal", precision: 38, scale, nullable: false };
}
