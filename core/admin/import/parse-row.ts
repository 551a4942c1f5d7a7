import type { Dialect } from "./csv-rows.ts";

/** An empty cell is null, unless it is quoted. */
export type Cells = (string | null)[];

const insideQuotes = '[^"]*(?:""[^"]*)*';
const quotedCell = ` *"(${insideQuotes})" *`;
const endsInsideQuotes = new RegExp(`^ *"${insideQuotes}$`);

/**
 * The cells of a header, or of a row that DuckDB skipped. It is `open` if it ends inside quotes, and `malformed` if
 * no further line could mend it. A cell that is not wholly quoted, such as `"Big" deal`, is text up to the delimiter.
 *
 * That last rule is why this is not a library call. csv-parse's `relax_quotes` reads on to the next quote, so without
 * a word it makes one cell of `"Hello,5" nail`, and can take in the next row too.
 */
export function parseRow(text: string, dialect: Omit<Dialect, "width">): Cells | "open" | "malformed" {
  const { delimiter, isPadded, hasQuotes } = dialect;
  const unquoted = (cell: string): string | null => (isPadded ? cell.replace(/^ +| +$/g, "") : cell) || null;
  if (!hasQuotes || !text.includes('"')) return text.split(delimiter).map(unquoted);

  const cellPattern = new RegExp(`(?:${quotedCell}|([^${delimiter}]*))[${delimiter}]`, "g");
  const matches = [...(text + delimiter).matchAll(cellPattern)];
  const stray = matches.find(([, , bare]) => bare !== undefined && /^ *"/.test(bare));
  if (stray && endsInsideQuotes.test(text.slice(stray.index))) return "open";
  // Across lines, to forgive a stray quote would let it swallow rows.
  if (stray && text.includes("\n")) return "malformed";
  return matches.map(([, quoted, bare = ""]) => quoted?.replaceAll('""', '"') ?? unquoted(bare));
}
