import { invalid } from "../../base/errors.ts";
import { mapValues, type Schema } from "../../base/schema/data-type.ts";
import type { Expr } from "./expr.ts";
import { call, type ExprNode, toNode } from "./expr-node.ts";

/**
 * What stands for a value in a callback. A struct has its fields as properties, and almost none of an expression's
 * methods, so that a field may be called `length` or `at`. `path` names the value in errors.
 */
export function refOf(expr: ExprNode, path: string, Plain: typeof Expr): object {
  const self = new Plain(expr);
  if (expr.type.kind !== "struct") return self;
  const fields = mapValues(expr.type.fields, (type, name) =>
    refOf(call("field", type, [expr, toNode(name)], type.nullable || expr.type.nullable), `${path}.${name}`, Plain),
  );
  const tests = { isNull: () => self.isNull(), isNotNull: () => self.isNotNull() };
  return strict(Object.assign(Object.create({ ...self, ...tests }), fields), expr.type.fields, path);
}

/** A misspelt column fails by name, where it would otherwise be `undefined`. */
export function strict(target: object, schema: Schema, owner?: string): object {
  return new Proxy(target, {
    get(_, name) {
      if (typeof name === "string" && !(name in target)) throw noSuchColumn(schema, name, owner);
      return Reflect.get(target, name);
    },
  });
}

export function noSuchColumn(schema: Schema, name: string, owner?: string): Error {
  const place = owner === undefined ? "" : ` in "${owner}"`;
  return invalid(`There is no column "${name}"${place}.`, `Use one of: ${Object.keys(schema).join(", ")}.`);
}
