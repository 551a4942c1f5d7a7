import type { ExprNode } from "./expr-node.ts";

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
      return `${owner}.${expr.operator === "coalesce" ? "orElse" : expr.operator}(${others.join(", ")})`;
    }
  }
}

/** The columns and struct fields that an expression reads, by their text. */
export function inputsIn(expr: ExprNode): Map<string, ExprNode> {
  if (expr.kind === "literal") return new Map();
  if (expr.kind === "column" || isFieldOfColumn(expr)) return new Map([[exprText(expr), expr]]);
  return new Map(expr.args.flatMap((arg) => [...inputsIn(arg)]));
}

function isFieldOfColumn(expr: ExprNode): boolean {
  const [owner] = expr.kind === "call" && expr.operator === "field" ? expr.args : [];
  return owner !== undefined && (owner.kind === "column" || isFieldOfColumn(owner));
}
