import { invalid } from "../../base/errors.ts";
import type { DataType } from "../../base/schema/data-type.ts";
import { call, commonType, type ExprNode, expectKind, plain, toNode } from "./expr-node.ts";
import { widenNode } from "./widening.ts";

export function itemNode(list: ExprNode, index: unknown): ExprNode {
  return call("at", itemTypeOf(list, "at"), [list, expectKind(toNode(index), "int", "at")], true);
}

/** The items and the value are brought to one type, as they would be for `eq`. */
export function listContainsNode(list: ExprNode, value: unknown): ExprNode {
  if (value === null) throw invalid("contains(null) is never true.", "Look for a value, since null equals nothing.");
  const sought = toNode(value, itemTypeOf(list, "contains"));
  const item = commonType(itemNode(list, 0), sought, "contains");
  const items = widenNode(list, { kind: "list", item, nullable: true });
  return call("listContains", plain("boolean"), [items, widenNode(sought, item)]);
}

function itemTypeOf(list: ExprNode, operation: string): DataType {
  const { type } = expectKind(list, "list", operation);
  return type.kind === "list" ? type.item : type;
}
