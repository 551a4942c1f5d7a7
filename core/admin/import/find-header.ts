import { limits } from "../../base/limits.ts";
import { looseName } from "./records.ts";

export interface Header {
  readonly line: number;
  readonly delimiter: string;
  readonly names: readonly string[];
  /** Spaces follow its delimiters, so those around cells are layout and not data. */
  readonly padded: boolean;
}

/** These patterns mean the same to JavaScript and to DuckDB. */
export const quotedCell = ' *"(?:[^"]|"")*" *';
export const cellThen = (delimiter: string): string => `(${quotedCell}|[^${delimiter}]*)[${delimiter}]`;

const delimiters = [",", ";", "\t", "|"];

/** The line and delimiter that name most of the `expected` columns, or else that begin the widest regular table. */
export function findHeader(head: string, expected: readonly string[]): Header | undefined {
  const lines = head.split("\n", limits.headerLinesMax);
  const wanted = new Set(expected.map(looseName));
  const candidates = delimiters.flatMap((delimiter) => {
    const pattern = new RegExp(cellThen(delimiter), "g");
    const rows = lines.map((text) => [...(text + delimiter).matchAll(pattern)].map(([, cell = ""]) => cell));
    return rows.map((cells, at) => {
      const names = cells.map(nameIn);
      const named = names.filter((name) => name !== "");
      const below = rows.slice(at + 1).filter((row) => row.join("").trim() !== "");
      const alike = below.filter((row) => row.length === cells.length).length;
      const padded = cells.length > 1 && cells.slice(1).every((cell) => cell.startsWith(" "));
      return {
        header: { line: at + 1, delimiter, names, padded },
        known: new Set(named.map(looseName).filter((name) => wanted.has(name))).size,
        width: 2 * alike >= below.length ? named.length : Math.min(named.length, 1),
      };
    });
  });
  const usable = candidates.filter(({ width }) => width > 0);
  const widest = Math.max(...usable.map(({ width }) => width));
  // A header may leave a cell or two blank, so it need not be quite the widest line.
  const isWide = (width: number): number => Number(2 * width > widest);
  return usable.sort(
    (a, b) =>
      b.known - a.known || isWide(b.width) - isWide(a.width) || a.header.line - b.header.line || b.width - a.width,
  )[0]?.header;
}

function nameIn(cell: string): string {
  const text = cell.trim();
  return /^".*"$/.test(text) ? text.slice(1, -1).replaceAll('""', '"').trim() : text;
}
