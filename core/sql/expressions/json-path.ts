import type { Value } from "../../base/live/values.ts";
import type { ExprNode } from "../../plan/expressions/expr-node.ts";
import { closeBrace, closeBracket, openBrace, openBracket } from "../live-decode/ascii.ts";
import { readJsonText } from "../live-decode/json-text.ts";
import type { Scanner } from "../live-decode/scanner.ts";
import { bind, quote } from "../text.ts";
import type { OperatorForms } from "./forms.ts";
import { scanJson } from "./json-values.ts";

/** Such a key means only itself in a JSONPath. Quotes would not keep "*" from being a wildcard. */
const plainKey = /^[\w -]+$/;

export const jsonPathOperators = {
  /** Null where the path leads nowhere, or to JSON's null. Of two members with one name, the first counts. */
  get: {
    sql: ([json, ...parts], { args }) => {
      const found = followSql(json, parts, args.slice(1));
      return bind("_found", found, "CASE WHEN _found::VARCHAR <> 'null' THEN _found END");
    },
    live:
      ([json, ...parts]) =>
      (values) => {
        const text = json.live(values);
        const path = parts.map((part) => part.live(values));
        return text === null ? null : scanJson(text as string, (scanner) => follow(scanner, path));
      },
  },
} satisfies Record<string, OperatorForms>;

/** Each extraction parses its JSON, so a run of plain keys and indexes is followed by just one. */
function followSql(json: string, parts: readonly string[], nodes: readonly ExprNode[]): string {
  let found = json;
  let run = "";
  const afterRun = (): string => `json_extract(${found}, ${quote(`$${run}`)})`;
  for (const [at, node] of nodes.entries()) {
    const selector = selectorOf(node);
    if (selector === undefined) found = memberSql(run === "" ? found : afterRun(), parts[at] ?? "NULL", node);
    run = selector === undefined ? "" : run + selector;
  }
  return run === "" && nodes.length > 0 ? found : afterRun();
}

/** A part of a path in JSONPath's syntax, if it is a constant that can be written there. */
function selectorOf(part: ExprNode): string | undefined {
  if (part.kind !== "literal" || part.text === null) return undefined;
  if (part.type.kind === "int") return `[${Number(part.text)}]`;
  return plainKey.test(part.text) ? `."${part.text}"` : undefined;
}

/** A JSON Pointer can name any key, but would take the key "0" for an index in an array. */
function memberSql(json: string, part: string, { type }: ExprNode): string {
  if (type.kind === "int") return `json_extract(${json}, '$[' || ${part} || ']')`;
  const pointer = "'/' || replace(replace(_member.key, '~', '~0'), '/', '~1')";
  const member = `CASE WHEN json_type(_member.owner) = 'OBJECT' THEN json_extract(_member.owner, ${pointer}) END`;
  return bind("_member", `struct_pack(owner := ${json}, key := ${part})`, member);
}

function follow(scanner: Scanner, path: readonly Value[]): string | null {
  for (const part of path) {
    const isFound =
      typeof part === "string" ? seekKey(scanner, part) : part !== null && seekIndex(scanner, Number(part));
    if (!isFound) return null;
  }
  return scanner.takeNull() ? null : readJsonText(scanner);
}

/** Moves to the value of an object's member, and says whether there is one. */
function seekKey(scanner: Scanner, key: string): boolean {
  if (scanner.peek() !== openBrace) return false;
  for (let more = scanner.enter(closeBrace); more; more = scanner.hasMore(closeBrace)) {
    scanner.takeName();
    if (scanner.string() === key) return true;
    scanner.skipValue();
  }
  return false;
}

/** Moves to an array's item, and says whether there is one. */
function seekIndex(scanner: Scanner, index: number): boolean {
  if (scanner.peek() !== openBracket) return false;
  const starts: number[] = [];
  for (let more = scanner.enter(closeBracket); more; more = scanner.hasMore(closeBracket)) {
    if (starts.length === index) return true;
    starts.push(scanner.at);
    scanner.skipValue();
  }
  const start = starts.at(index);
  if (start !== undefined) scanner.at = start;
  return start !== undefined;
}
