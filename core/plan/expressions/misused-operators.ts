import { invalid } from "../../base/errors.ts";
import { tokensOf } from "../function-text.ts";

const remedies: Readonly<Record<string, string>> = {
  "&&": ".and()",
  "||": ".or(), or .orElse() for a fallback",
  "??": ".orElse()",
  "?": "when(condition, then, otherwise)",
  "===": ".eq() or .isNull()",
  "==": ".eq() or .isNull()",
  "!==": ".ne() or .isNotNull()",
  "!=": ".ne() or .isNotNull()",
};

const isName = (token: string | undefined): boolean => /^[\p{ID_Start}$_]/u.test(token ?? "");

/**
 * Refuses a builder's callback that uses a column with an operator such as `&&`. To those a column is just an object,
 * always true and equal to nothing, so `a && b` would quietly mean `b`. JavaScript has no hook for them, so we read the
 * callback's text. A callback with a function inside it is let through, since a name there may mean something else.
 */
export function refuseMisusedOperators(callback: unknown): void {
  const tokens = tokensOf(callback);
  const parameters = parametersOf(tokens);
  if (!parameters) return;
  const { names, end } = parameters;
  for (let at = end; at < tokens.length; at++) {
    if (!names.includes(tokens[at] ?? "") || tokens[at - 1] === "." || tokens[at - 1] === "?.") continue;
    const next = tokens[endOfChain(tokens, at + 1)] ?? "";
    // A column that is chosen by a computed name may be absent, and so be tested.
    if (next === "[") continue;
    if (Object.hasOwn(remedies, next)) throw misused(next, remedies[next] ?? "");
    if (tokens[at - 1] === "!") throw misused("!", ".not()");
  }
}

/** The names that a function's parameters bind, and the index where they end. Undefined unless it is one function. */
function parametersOf(tokens: readonly string[]): { readonly names: string[]; readonly end: number } | undefined {
  const starts = tokens.flatMap((token, at) => (token === "=>" || token === "function" ? [at] : []));
  const [start] = starts;
  if (start === undefined || starts.length > 1) return undefined;
  const isArrow = tokens[start] === "=>";
  const from = isArrow ? 0 : tokens.indexOf("(");
  const end = isArrow ? start : tokens.indexOf(")");
  // In `{ amount: a }`, only `a` is bound.
  const names = tokens.slice(from, end).filter((token, at) => isName(token) && tokens[from + at + 1] !== ":");
  return { names, end };
}

/** The index of the token after a run of `.name` and `(arguments)`. */
function endOfChain(tokens: readonly string[], from: number): number {
  let at = from;
  let depth = 0;
  while (at < tokens.length) {
    if (tokens[at] === "(") depth++;
    else if (depth > 0) depth -= tokens[at] === ")" ? 1 : 0;
    else if (tokens[at] === ".") at++;
    else break;
    at++;
  }
  return at;
}

function misused(operator: string, remedy: string): Error {
  return invalid(
    `A column was used with JavaScript's ${operator}, but it stands for all rows and has no value here.`,
    `Use ${remedy}, or a plain TypeScript step such as filter or map.`,
  );
}
