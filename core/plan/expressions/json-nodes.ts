import { invalid } from "../../base/errors.ts";
import { type DataType, describeType, isNumeric, isScalar } from "../../base/schema/data-type.ts";
import { call, describeNode, type ExprNode, plain, toNode } from "./expr-node.ts";
import { decimalDigitsMax, scaleOf } from "./widening.ts";

/** JSON is compared with a bigint or a decimal to at least this many places, which leaves room for any bigint. */
const comparedPlaces = 18;

export function jsonPathNode(json: ExprNode, parts: readonly ExprNode[]): ExprNode {
  expectJson(json, "get");
  const wrong = parts.find(({ type }) => type.kind !== "string" && type.kind !== "int");
  if (wrong) {
    throw invalid(
      `get needs keys and indexes, and ${describeNode(wrong)} is ${describeType(wrong.type)}.`,
      'Give text for a key and an int for an index, as in get("items", 0, "sku").',
    );
  }
  const above = json.kind === "call" && json.operator === "get" ? json.args : [json];
  return call("get", { kind: "json", nullable: true }, [...above, ...parts], true);
}

/**
 * JSON as a type. A value of another type fails with `as`, and is null with `asOrNull`. A null argument holds the type,
 * since an aggregate may widen the call's own from an int to a bigint.
 */
export function typedJsonNode(operator: "as" | "asOrNull", json: ExprNode, type: DataType): ExprNode {
  expectJson(json, "as");
  return type.kind === "json" ? json : call(operator, type, [json, toNode(null, type)], true);
}

/** A JSON string without its quotes, and any other value as it is written. */
export function jsonTextNode(json: ExprNode): ExprNode {
  return call("unquote", plain("string"), [json], true);
}

/** Whether a value may be what `get` found. The text of any other JSON keeps its quotes. */
export function isFromPath(value: ExprNode): boolean {
  if (value.kind !== "call" || value.type.kind !== "json") return false;
  const isChoice = value.operator === "coalesce" || value.operator === "when";
  return value.operator === "get" || (isChoice && value.args.some(isFromPath));
}

/** A value that is to be compared with others. If it is JSON and they are plain, it is read as their kind of value. */
export function comparableNode(value: ExprNode, others: readonly ExprNode[]): ExprNode {
  const types = others.map(({ type }) => type);
  const [first] = types;
  if (value.type.kind !== "json" || !first || !isScalar(first)) return value;
  if (first.kind === "string") return jsonTextNode(value);
  if (!isNumeric(first))
    return typedJsonNode("asOrNull", value, plain(first.kind === "boolean" ? "boolean" : "timestamp"));
  // Beside the int 5, the value 5.5 must still be a number.
  if (types.every(({ kind }) => kind === "int" || kind === "float"))
    return typedJsonNode("asOrNull", value, plain("float"));
  const scale = Math.max(comparedPlaces, ...new Set(types.map(scaleOf)));
  const type: DataType = { kind: "decimal", precision: decimalDigitsMax, scale, nullable: true };
  return call("toDecimal", type, [jsonTextNode(value)]);
}

/** A value that is to have a fallback. If it is JSON and the fallback isn't, it is read as the fallback's type. */
export function preferredNode(value: ExprNode, { type }: ExprNode): ExprNode {
  return value.type.kind === "json" ? typedJsonNode("as", value, typeLike(type)) : value;
}

/** The type to give JSON that is to meet a value of this type. The value 0 says that it is a number, but not a whole one. */
export function typeLike(type: DataType): DataType {
  if (type.kind === "int") return { kind: "float", nullable: true };
  return { ...type, ...(type.kind === "decimal" && { precision: decimalDigitsMax }), nullable: true };
}

function expectJson(value: ExprNode, operation: string): void {
  if (value.type.kind === "json") return;
  const remedies: Partial<Record<DataType["kind"], string>> = {
    struct: "A struct's fields are its properties.",
    list: "Take a list's item with .at(index).",
  };
  throw invalid(
    `${operation} needs JSON, and ${describeNode(value)} is ${describeType(value.type)}.`,
    remedies[value.type.kind] ?? "Declare the column as t.json(), or convert it with a method such as .toInt().",
  );
}
