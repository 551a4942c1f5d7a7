import jsTokens, { type Token } from "js-tokens";

/** How loaders spell an imported name: `__vi_import_0__.name`, or `(0, _module.name)` in a call. */
const importPrefix =
  /\(0, ?(?:_\w+|import_\w+)\.([\w$]+)\)|(?<![\w$.])(?:__vi_import_\d+__|__vite_ssr_import_\d+__|import_\w+)\./g;

/**
 * A function's text without what formatters and TypeScript loaders change: spacing, comments, quotes and the
 * spelling of numbers. Otherwise the command and a program would take one job for two versions.
 */
export function functionText(fn: unknown): string {
  return tokensOf(fn).join(" ");
}

/** A function's tokens, normalised. Job versions are made from them, so any change here makes every job outdated. */
export function tokensOf(fn: unknown): string[] {
  const source = String(fn).replace(importPrefix, "$1");
  const tokens = [...jsTokens(source)].filter(isCode).map(normalisedText);
  return normalisePunctuation(tokens);
}

function isCode({ type }: Token): boolean {
  return !type.endsWith("Comment") && type !== "WhiteSpace" && type !== "LineTerminatorSequence";
}

/** Spells each number and string in one way: `1e3` as `1000`, and `'a'` as `"a"`. */
function normalisedText({ type, value }: Token): string {
  if (type === "StringLiteral") return JSON.stringify(unquoted(value));
  if (type !== "NumericLiteral") return value;
  return value.endsWith("n") ? `${BigInt(value.replace(/[_n]/g, ""))}n` : String(Number(value.replaceAll("_", "")));
}

/** Drops trailing commas and semicolons, and the brackets of `(x) =>`. It also spells `void 0` as `undefined`. */
function normalisePunctuation(tokens: readonly string[]): string[] {
  const kept: string[] = [];
  for (const [at, token] of tokens.entries()) {
    const [next = "", third] = tokens.slice(at + 1, at + 3);
    const isTrailing = (token === "," && ")]}".includes(next)) || (token === ";" && next === "}");
    const bracketsOneParameter =
      (token === "(" && third === ")" && tokens[at + 3] === "=>") ||
      (token === ")" && tokens[at - 2] === "(" && next === "=>");
    if (token === "0" && kept.at(-1) === "void") kept[kept.length - 1] = "undefined";
    else if (!isTrailing && !bracketsOneParameter) kept.push(token);
  }
  return kept;
}

function unquoted(literal: string): string {
  return literal
    .slice(1, -1)
    .replace(/\\(?:x([\da-f]{2})|u([\da-f]{4})|(.))/gi, (whole, byte?: string, unit?: string, other?: string) => {
      if (other === undefined) return String.fromCharCode(Number.parseInt(byte ?? unit ?? "", 16));
      return other === '"' || other === "'" ? other : whole;
    });
}
