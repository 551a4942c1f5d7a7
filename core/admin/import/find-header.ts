import { limits } from "../../base/limits.ts";
import { parseRow } from "./parse-row.ts";
import { looseName } from "./records.ts";

export interface Header {
  readonly line: number;
  readonly delimiter: string;
  readonly names: readonly string[];
  /** A space follows each of its delimiters, so the spaces around a cell are layout and not data. */
  readonly isPadded: boolean;
}

interface Candidate {
  readonly header: Header;
  /** How many of the stream's columns it names. */
  readonly known: number;
  /** How many names it has. It counts as one at most if the lines below it have another number of cells. */
  readonly width: number;
}

const delimiters = [",", ";", "\t", "|"];

/**
 * Finds the line and the delimiter that name the most `expected` columns, or else that begin the widest table.
 *
 * DuckDB's `sniff_csv` doesn't know the stream's columns, and goes wrong on ordinary files. By default, one row with
 * an extra cell makes it split `1;1,5` at the comma. Told to ignore errors, it does so under the title `Orders, March`.
 */
export function findHeader(head: string, expected: readonly string[]): Header | undefined {
  const lines = head.split("\n", limits.headerLinesMax);
  const wanted = new Set(expected.map(looseName));
  const candidates = delimiters
    .flatMap((delimiter) => candidatesIn(lines, delimiter, wanted))
    .filter(({ width }) => width > 0);

  const widest = Math.max(...candidates.map(({ width }) => width));
  // A header may leave a cell or two blank, so it need not be quite the widest line.
  const isWide = ({ width }: Candidate): number => Number(2 * width > widest);
  const bestFirst = (a: Candidate, b: Candidate): number =>
    b.known - a.known || isWide(b) - isWide(a) || a.header.line - b.header.line || b.width - a.width;
  return candidates.sort(bestFirst)[0]?.header;
}

/** Each line as a header, if this were the delimiter. */
function candidatesIn(lines: readonly string[], delimiter: string, wanted: ReadonlySet<string>): Candidate[] {
  const rows = lines.map((line) => {
    const cells = parseRow(line, { delimiter, isPadded: true, hasQuotes: true });
    const names = (Array.isArray(cells) ? cells : line.split(delimiter)).map((cell) => cell?.trim() ?? "");
    return { line, names };
  });
  return rows.map(({ line, names }, at) => {
    const given = names.filter((name) => name !== "");
    const below = rows.slice(at + 1).filter((row) => row.names.some((name) => name !== ""));
    const alike = below.filter((row) => row.names.length === names.length);
    const beginsTable = 2 * alike.length >= below.length;
    return {
      header: { line: at + 1, delimiter, names, isPadded: names.length > 1 && isPadded(line, delimiter) },
      known: new Set(given.map(looseName).filter((name) => wanted.has(name))).size,
      width: beginsTable ? given.length : Math.min(given.length, 1),
    };
  });
}

function isPadded(line: string, delimiter: string): boolean {
  const [, ...later] = line.replace(/"[^"]*"/g, '""').split(delimiter);
  return later.every((cell) => cell.startsWith(" "));
}
