import { invalid } from "../../base/errors.ts";
import type { DataType, Schema } from "../../base/schema/data-type.ts";
import { toDuckValue } from "../../base/schema/values.ts";
import { type ExprNode, toNode } from "../../plan/expressions/expr-node.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import { exprSql } from "../../sql/expr-sql.ts";
import { sqlType } from "../../sql/text.ts";

/** SQL for each value of a key that a user gave. From the command line every value is text. */
export function keyValues(columns: Schema, keys: readonly string[], given: unknown): string[] {
  const values: unknown[] = given === undefined ? [] : [given].flat();
  if (values.length !== keys.length) {
    throw invalid(
      keys.length === 0
        ? "This step has no key."
        : `The key is ${keys.map((key) => `"${key}"`).join(", ")}, and ${values.length} values were given.`,
      keys.length === 0 ? "Leave the key out." : "Give one for each column, in that order, as key or with --key.",
    );
  }
  return keys.map((key, at) => {
    const type = columnOf(columns, key);
    return `CAST(${exprSql(literalOf(values[at], type, key))} AS ${sqlType(type)})`;
  });
}

/** A value that a user gave for a column, as that column's type. */
export function literalOf(given: unknown, type: DataType, name: string): ExprNode {
  const isNumber =
    (type.kind === "int" || type.kind === "float") &&
    typeof given === "string" &&
    given.trim() !== "" &&
    !Number.isNaN(Number(given));
  const isBoolean = type.kind === "boolean" && (given === "true" || given === "false");
  const value = isNumber ? Number(given) : isBoolean ? given === "true" : given;
  toDuckValue(value, { ...type, nullable: true }, name);
  return toNode(type.kind === "timestamp" && typeof value === "number" ? new Date(value) : value, type);
}
