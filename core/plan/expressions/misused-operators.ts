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
 * To these operators a column is just an object, always true and equal to nothing, so `a && b` would quietly mean `b`.
 * JavaScript has no hook for them, which leaves the callback's text. One with a function inside it is let through,
 * since the names there may be others.
 */
export function refuseMisusedOperators(callback: unknown): void {
  const tokens = tokensOf(callback);
  const starts = tokens.flatMap((token, at) => (token === "=>" || token === "function" ? [at] : []));
  const [start] = starts;
  if (start === undefined || starts.length > 1) return;
  const [from, body] = tokens[start] === "=>" ? [0, start] : [tokens.indexOf("("), tokens.indexOf(")")];
  const names = tokens.slice(from, body).filter((token, at) => isName(token) && tokens[from + at + 1] !== ":");
  for (let at = body; at < tokens.length; at++) {
    if (!names.includes(tokens[at] ?? "") || tokens[at - 1] === "." || tokens[at - 1] === "?.") continue;
    const next = tokens[endOfChain(tokens, at + 1)] ?? "";
    // A column that is chosen by a computed name may be absent, and so be tested.
    if (next === "[") continue;
    if (Object.hasOwn(remedies, next)) throw misused(next, remedies[next] ?? "");
    if (tokens[at - 1] === "!") throw misused("!", ".not()");
  }
}

/** The place after a run of `.name` and `(arguments)`. */
function endOfChain(tokens: readonly string[], from: number): number {
  let [at, depth] = [from, 0];
  for (; at < tokens.length; at++) {
    if (tokens[at] === "(") depth++;
    else if (depth > 0) depth -= tokens[at] === ")" ? 1 : 0;
    else if (tokens[at] === ".") at++;
    else break;
  }
  return at;
}

function misused(operator: string, remedy: string): Error {
  return invalid(
    `A column was used with JavaScript's ${operator}, but it stands for all rows and has no value here.`,
    `Use ${remedy}, or a plain TypeScript step such as filter or map.`,
  );
}
