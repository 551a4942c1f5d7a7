/** An object in one of the trees that DuckDB gives as JSON: a parsed statement, or a plan. */
export type TreeNode = Readonly<Record<string, unknown>>;

export function isNode(value: unknown): value is TreeNode {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value at a path, or undefined if the tree has none. */
export function valueAt(value: unknown, ...path: readonly string[]): unknown {
  return path.reduce((inner, key) => (isNode(inner) ? inner[key] : undefined), value);
}

/** The list at a path. DuckDB leaves out empty ones. */
export function listAt(value: unknown, ...path: readonly string[]): readonly unknown[] {
  const list = valueAt(value, ...path);
  return Array.isArray(list) ? list : [];
}

export function nodesAt(value: unknown, ...path: readonly string[]): TreeNode[] {
  return listAt(value, ...path).filter(isNode);
}

/** The function that a node of a plan calls, without its schema. */
export function functionOf(node: TreeNode): string {
  return String(listAt(node, "qname", "path").at(-1));
}
