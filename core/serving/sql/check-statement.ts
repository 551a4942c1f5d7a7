import { ident } from "../../sql/text.ts";
import { allowedFunctions, allowedTableFunctions } from "./allowed-functions.ts";
import { isNode, listAt, nodesAt, type TreeNode, valueAt } from "./json-tree.ts";
import type { Statement } from "./statement.ts";

/** A stream, a table or a job, as a query names it. No two differ only in their schema, or in case. */
export interface TableName {
  readonly schema: "streams" | "jobs";
  readonly name: string;
}

/** The parts of a parsed query that need no check of their own: the classes of expressions, and the types of the rest. */
const plainParts: ReadonlySet<unknown> = new Set([
  ...["BETWEEN", "CASE", "CAST", "COLLATE", "COLUMN_REF", "COMPARISON", "CONJUNCTION", "CONSTANT", "LAMBDA"],
  ...["OPERATOR", "POSITIONAL_REFERENCE", "STAR", "SUBQUERY", "TYPE"],
  ...["SELECT_NODE", "SET_OPERATION_NODE", "EMPTY", "EXPRESSION_LIST", "JOIN", "PIVOT"],
  ...["DISTINCT_MODIFIER", "LIMIT_MODIFIER", "LIMIT_PERCENT_MODIFIER", "ORDER_MODIFIER"],
  ...["ASCENDING", "DESCENDING", "ORDER_DEFAULT"],
]);

export const oneSelectRemedy = "Give one SELECT. A query can't change anything.";

/** DuckDB ignores the case of ASCII letters only. `toLowerCase` would also make a "k" of the sign for kelvins. */
function foldCase(name: unknown): string {
  return String(name).replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

/** A name as a query must spell it. */
export function spelling(name: string): string {
  return /^[a-z]\w*$/i.test(name) ? name : ident(name);
}

/**
 * Refuses a parsed query unless every part of it is known to read nothing but `tables`, and gives those that it names.
 * A name counts even where one of the query's own hides it.
 */
export function checkStatement<T extends TableName>(statement: Statement, tree: unknown, tables: readonly T[]): T[] {
  const named = new Set<T>();
  const listing = `The project has: ${tables.map(({ name }) => spelling(name)).join(", ")}.`;
  const refuse = (node: TreeNode, problem: string, remedy: string): never => {
    throw statement.error(problem, remedy, Number(node.query_location));
  };

  function checkTable(node: TreeNode, ctes: ReadonlySet<string>): void {
    const path = listAt(node, "qualified_name", "path");
    const name = foldCase(path.at(-1));
    const schema = path.slice(0, -1).map(foldCase).join(".");
    const table = tables.find((each) => foldCase(each.name) === name && (path.length === 1 || each.schema === schema));
    const isCte = ctes.has(name) && (path.length === 1 || schema === "recurring");
    if (table) named.add(table);
    else if (!isCte) {
      const kind = schema === "jobs" ? "job" : schema === "streams" ? "stream or table" : "stream, table or job";
      refuse(node, `There is no ${kind} called "${path.join(".")}".`, listing);
    }
  }

  /** Checks a node, and gives the parts of it that are still to be checked. */
  function checkNode(node: TreeNode, ctes: ReadonlySet<string>): TreeNode {
    const kind = node.class ?? node.type;
    switch (kind) {
      case "BASE_TABLE":
        checkTable(node, ctes);
        return node;
      case "RECURSIVE_CTE_NODE":
        // Only its second half sees its own name.
        visit(node.right, new Set([...ctes, foldCase(node.cte_name)]));
        return { ...node, right: undefined };
      case "TABLE_FUNCTION": {
        const name = foldCase(valueAt(node, "function", "function_name"));
        if (isNode(node.function) && allowedTableFunctions.includes(name))
          return { ...node, function: Object.values(node.function) };
        return refuse(node, `A query can't read from ${name}().`, `It reads only the project's data. ${listing}`);
      }
      case "FUNCTION":
      case "WINDOW":
        if (allowedFunctions.has(foldCase(node.function_name))) return node;
        return refuse(
          node,
          `There is no function ${node.function_name}() that a query can call.`,
          "Check its spelling. DuckDB's functions for files, settings and its own catalog are left out.",
        );
      case "SHOW_REF":
        return node.query ? node : refuse(node, "A query can't use SHOW.", `Use DESCRIBE with a name. ${listing}`);
      case "PARAMETER":
        return refuse(node, "A query can't have parameters.", "Write the value in its place.");
      default:
        if (typeof kind !== "string" || plainParts.has(kind)) return node;
        return refuse(node, `A query can't have ${kind.replace(/(_QUERY)?_NODE$/, "")} in it.`, oneSelectRemedy);
    }
  }

  function visit(value: unknown, outerCtes: ReadonlySet<string>): void {
    if (Array.isArray(value)) for (const item of value) visit(item, outerCtes);
    if (!isNode(value)) return;
    // Each CTE sees those before it, and the query sees them all.
    let ctes = outerCtes;
    for (const cte of nodesAt(value, "cte_map", "map")) {
      visit(cte.value, ctes);
      ctes = new Set([...ctes, foldCase(cte.key)]);
    }
    visit(Object.values(checkNode({ ...value, cte_map: undefined }, ctes)), ctes);
  }

  const statements = nodesAt(tree, "statements");
  if (statements.length !== 1) refuse({}, `The query has ${statements.length} statements.`, oneSelectRemedy);
  visit(statements, new Set());
  return [...named];
}
