import jsTokens from "js-tokens";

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

export function tokensOf(fn: unknown): string[] {
  const source = String(fn).replace(importPrefix, "$1");
  const tokens = [...jsTokens(source)].flatMap(({ type, value }): string[] => {
    if (type.endsWith("Comment") || type === "WhiteSpace" || type === "LineTerminatorSequence") return [];
    if (type === "NumericLiteral")
      return [
        value.endsWith("n") ? `${BigInt(value.replace(/[_n]/g, ""))}n` : String(Number(value.replaceAll("_", ""))),
      ];
    return [type === "StringLiteral" ? JSON.stringify(unquoted(value)) : value];
  });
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
