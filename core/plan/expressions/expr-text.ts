import { describeType } from "../../base/schema/data-type.ts";
import type { ExprNode, Operator } from "./expr-node.ts";
import { scaleOf } from "./widening.ts";

/** The methods that have another name than their operators. */
const methods: Partial<Record<Operator, string>> = {
  coalesce: "orElse",
  divExactly: "div",
  listLength: "length",
  listContains: "contains",
  unquote: "toText",
};

/** An expression much as its user wrote it, for messages: `qty.mul(cents)`. */
export function exprText(expr: ExprNode): string {
  switch (expr.kind) {
    case "column":
      return expr.name;
    case "literal":
      return expr.type.kind === "string" ? JSON.stringify(expr.text) : String(expr.text);
    case "sql": {
      const args = expr.args.map((arg) => `\${${exprText(arg)}}`);
      const text = expr.parts.map((part, at) => part + (args[at] ?? "")).join("");
      return `sql\`${text.replace(/\s+/g, " ").trim()}\``;
    }
    case "call": {
      const [first, second] = expr.args;
      const [owner, ...others] = expr.args.map(exprText);
      if (expr.operator === "field" && first && second?.kind === "literal") return `${owner}.${second.text}`;
      if (expr.operator === "zone") return String(owner);
      if (expr.operator === "when") return `when(${[owner, ...others].join(", ")})`;
      // Nobody writes these two conversions out.
      if (owner && (expr.operator === "widen" || expr.operator === "asOrNull")) return owner;
      return `${owner}.${methods[expr.operator] ?? expr.operator}(${writtenArguments(expr, others).join(", ")})`;
    }
  }
}

/** Some of a method's arguments are held in the type of its call. */
function writtenArguments({ operator, type }: Extract<ExprNode, { kind: "call" }>, held: readonly string[]): string[] {
  if (operator === "as") return [describeType(type)];
  if (operator === "toDecimal" && type.kind === "decimal") return [`${type.precision}`, `${type.scale}`];
  return operator === "divExactly" ? [...held, `{ scale: ${scaleOf(type)} }`] : [...held];
}

/** The columns, struct fields and parts of JSON that an expression reads, by their text. */
export function inputsIn(expr: ExprNode): Map<string, ExprNode> {
  if (expr.kind === "literal") return new Map();
  if (expr.kind === "column" || isFieldOfColumn(expr) || isPlainPath(expr)) return new Map([[exprText(expr), expr]]);
  return new Map(expr.args.flatMap((arg) => [...inputsIn(arg)]));
}

/** A path that can't fail, since a reject's reason computes it again. */
function isPlainPath(expr: ExprNode): boolean {
  const isPlain = (arg: ExprNode): boolean => arg.kind === "column" || arg.kind === "literal" || isFieldOfColumn(arg);
  return expr.kind === "call" && expr.operator === "get" && expr.args.every(isPlain);
}

function isFieldOfColumn(expr: ExprNode): boolean {
  const [owner] = expr.kind === "call" && expr.operator === "field" ? expr.args : [];
  return owner !== undefined && (owner.kind === "column" || isFieldOfColumn(owner));
}
