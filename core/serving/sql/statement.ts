import { ContinuumError } from "../../base/errors.ts";

/** A place in the text of a query. */
export interface SqlPlace {
  /** Both count from 1. */
  readonly line: number;
  readonly column: number;
  /** That line, and under it a caret. */
  readonly excerpt: string;
}

/** A query is wrong, or asks for something that it may not have. */
export class SqlError extends ContinuumError {
  override readonly name: string = "SqlError";
  readonly place: SqlPlace | undefined;

  constructor(problem: string, remedy: string, place?: SqlPlace) {
    super("invalid", { problem, remedy });
    this.place = place;
  }
}

/** An excerpt has at most this many characters on each side of its caret. */
const excerptReach = 60;

/** Text and quoted names are matched whole, so that the words inside them are passed over. */
const token = new RegExp(
  [
    /--[^\n\r]*/,
    /\/\*/,
    /e'(?:[^'\\]|\\[\s\S]|'')*'?/,
    /'[^']*'?/,
    /"[^"]*"?/,
    /`[^`]*`?/,
    /(\$(?:[a-z_]\w*)?\$)[\s\S]*?(?:\1|$)/,
    /[\w\u0080-\uffff][\w$\u0080-\uffff]*/,
    /\S/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "gi",
);

/** A query's tokens, without its comments. */
function tokensOf(text: string): RegExpExecArray[] {
  const tokens: RegExpExecArray[] = [];
  token.lastIndex = 0;
  for (let found = token.exec(text); found; found = token.exec(text)) {
    if (found[0] === "/*") token.lastIndex = endOfComment(text, found.index);
    else if (!found[0].startsWith("--")) tokens.push(found);
  }
  return tokens;
}

/** In DuckDB, one comment can have another inside it. */
function endOfComment(text: string, start: number): number {
  let depth = 0;
  for (const { 0: mark, index } of text.slice(start).matchAll(/\/\*|\*\//g)) {
    depth += mark === "/*" ? 1 : -1;
    if (depth === 0) return start + index + mark.length;
  }
  return text.length;
}

/**
 * A user's query. `at` is the usual name of a time column, and a keyword to DuckDB, so it is put in quotes wherever it is
 * a name. Nothing else is changed.
 */
export class Statement {
  /** What DuckDB is given. */
  readonly sql: string;
  readonly #text: string;
  /** Where in `sql` the added quotes are. */
  readonly #added: number[] = [];

  constructor(text: string) {
    this.#text = text;
    const words = tokensOf(text);
    let sql = "";
    let copied = 0;
    for (const [at, { 0: word, index }] of words.entries()) {
      if (word.toLowerCase() !== "at") continue;
      const following = words.slice(at + 1, at + 3).map(([next]) => next.toLowerCase());
      if (following.join(" ") === "time zone") continue;
      sql += text.slice(copied, index);
      this.#added.push(sql.length, sql.length + word.length + 1);
      sql += `"${word}"`;
      copied = index + word.length;
    }
    this.sql = sql + text.slice(copied);
  }

  /** An error at one of DuckDB's positions, which count the bytes of `sql`. One that is outside it gives no place. */
  error(problem: string, remedy: string, position: number | undefined): SqlError {
    const bytes = Buffer.from(this.sql);
    if (position === undefined || !(position >= 0 && position <= bytes.length)) return new SqlError(problem, remedy);
    const index = bytes.subarray(0, position).toString().length;
    const place = placeAt(this.#text, index - this.#added.filter((added) => added < index).length);
    return new SqlError(`Line ${place.line}, column ${place.column}: ${problem}`, remedy, place);
  }
}

function placeAt(text: string, index: number): SqlPlace {
  const lines = text.slice(0, index).split(/\r\n|\r|\n/);
  const before = [...(lines.at(-1) ?? "")];
  const after = [...(/^[^\r\n]*/.exec(text.slice(index))?.[0] ?? "")];
  const start = (before.length > excerptReach ? "..." : "") + before.slice(-excerptReach).join("");
  const end = after.slice(0, excerptReach).join("") + (after.length > excerptReach ? "..." : "");
  const line = (start + end).replaceAll("\t", " ");
  return { line: lines.length, column: before.length + 1, excerpt: `${line}\n${" ".repeat([...start].length)}^` };
}
