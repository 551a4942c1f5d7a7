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
  const value = typeof given === "string" ? parseAs(type, given) : given;
  // This is called only for its error, which names the column, if the value doesn't fit the type.
  toDuckValue(value, { ...type, nullable: true }, name);
  return toNode(type.kind === "timestamp" && typeof value === "number" ? new Date(value) : value, type);
}

/** Text as a number or a boolean, if the column has that type and the text spells one. */
function parseAs({ kind }: DataType, text: string): string | number | boolean {
  if ((kind === "int" || kind === "float") && text.trim() !== "" && !Number.isNaN(Number(text))) return Number(text);
  if (kind === "boolean" && (text === "true" || text === "false")) return text === "true";
  return text;
}
