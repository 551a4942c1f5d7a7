import { invalid } from "../../base/errors.ts";
import type { DataType } from "../../base/schema/data-type.ts";
import { call, commonType, type ExprNode, expectKind, plain, toNode } from "./expr-node.ts";
import { jsonPathNode, typedJsonNode, typeLike } from "./json-nodes.ts";
import { widenNode } from "./widening.ts";

// Each of these takes a list, or JSON that has an array.

export function listLengthNode(list: ExprNode): ExprNode {
  const items =
    list.type.kind === "json" ? typedJsonNode("asOrNull", list, listOf({ kind: "json", nullable: true })) : list;
  return call("listLength", plain("int"), [items]);
}

export function itemNode(list: ExprNode, index: unknown): ExprNode {
  const position = expectKind(toNode(index), "int", "at");
  if (list.type.kind === "json") return jsonPathNode(list, [position]);
  return call("at", itemTypeOf(list, "at"), [list, position], true);
}

/** The items and the value are brought to one type, as they would be for `eq`. */
export function listContainsNode(list: ExprNode, value: unknown): ExprNode {
  if (value === null) throw invalid("contains(null) is never true.", "Look for a value, since null equals nothing.");
  if (list.type.kind === "json")
    return listContainsNode(typedJsonNode("as", list, listOf(typeLike(toNode(value).type))), value);
  const sought = toNode(value, itemTypeOf(list, "contains"));
  const item = commonType(itemNode(list, 0), sought, "contains");
  const items = widenNode(list, listOf(item));
  return call("listContains", plain("boolean"), [items, widenNode(sought, item)]);
}

function listOf(item: DataType): DataType {
  return { kind: "list", item, nullable: true };
}

function itemTypeOf(list: ExprNode, operation: string): DataType {
  const { type } = expectKind(list, "list", operation);
  return type.kind === "list" ? type.item : type;
}
