import { invalid } from "../../base/errors.ts";
import { decodeTimestamp } from "../../sql/decode/decode-timestamp.ts";
import type { Session } from "../../sql/session.ts";
import { quote, type Relation } from "../../sql/text.ts";
import type { Header } from "./find-header.ts";
import { looseName, type TimeColumn } from "./records.ts";
import { looksLikeTime } from "./time-formats.ts";

export interface ParsedCsv {
  /** The lines below the header, as `_line` and `_text`. */
  readonly lines: Relation;
  /** What `readRows` made of them. */
  readonly rows: Relation;
  readonly header: Header;
}

const remedy =
  "If the file's quotes are ordinary text, add --quotes text. If that is one cell, add --quotes cells. Or put quotes around the cell, and write its own quote twice.";

/**
 * Many TSV writers don't quote at all. Then `"Hello` in one row and `24"` in a later one make a well-formed cell of
 * everything between them, and no parser can object. We can, because we know where each row has its event time.
 */
export async function refuseStrayQuotes(sql: Session, csv: ParsedCsv, time: TimeColumn): Promise<void> {
  if (csv.header.delimiter === "\t") await refuseSwallowedTabs(sql, csv);
  await refuseSwallowedRows(sql, csv, time);
}

/** Refuses a row of a TSV that is short by exactly the tabs inside its quoted cells. */
async function refuseSwallowedTabs(sql: Session, { rows, header }: ParsedCsv): Promise<void> {
  const width = header.names.length;
  const tabsInside = "len(string_split(array_to_string(_cells, ''), chr(9))) - 1";
  const [[line] = []] = await sql.numbers(`SELECT _line FROM ${rows}
    WHERE _lineCount = 1 AND len(_cells) < ${width} AND len(_cells) + ${tabsInside} = ${width} ORDER BY _line LIMIT 1`);
  if (line === undefined) return;
  throw invalid(`A quote (") on line ${line} would join cells, and leave the row with too few.`, remedy);
}

/** A row that really has line breaks in a cell has at most one line that looks like a row: the one with its time. */
async function refuseSwallowedRows(sql: Session, { lines, rows, header }: ParsedCsv, time: TimeColumn): Promise<void> {
  const spanned = await sql.table(`(SELECT _line AS firstLine, _line + _lineCount - 1 AS lastLine,
    unnest(range(_line, _line + _lineCount)) AS _line FROM ${rows} WHERE _lineCount > 1)`);
  if (spanned.rows === 0) return;

  const split = `(SELECT firstLine, lastLine, _line, ${roughCells("_text", header.delimiter)} AS cells
    FROM ${lines} JOIN ${spanned.name} USING (_line))`;
  const measured = `(SELECT *, arg_min(len(cells), _line) OVER (PARTITION BY firstLine) AS firstWidth FROM ${split})`;
  const [[first, last] = []] = await sql.numbers(`SELECT firstLine, lastLine FROM ${measured}
    WHERE ${looksLikeRow(header, time)} GROUP BY ALL HAVING count(*) > 1 ORDER BY firstLine LIMIT 1`);
  if (first === undefined) return;
  throw invalid(
    `A quote (") that opens a cell on line ${first} would make one row of lines ${first} to ${last}, which look like rows of their own.`,
    remedy,
  );
}

/** One line's cells, near enough to find its time: a quoted cell that holds the delimiter is emptied first. */
function roughCells(line: string, delimiter: string): string {
  const quotedText = '(?:[^"]|"")*';
  const holdsDelimiter = quote(`(^|[${delimiter}]) *"${quotedText}[${delimiter}]${quotedText}"`);
  return `string_split(regexp_replace(${line}, ${holdsDelimiter}, '\\1', 'g'), ${quote(delimiter)})`;
}

/** A condition on a line's `cells`, and on `firstWidth`, the number of cells on the first line of its row. */
function looksLikeRow({ names, delimiter }: Header, time: TimeColumn): string {
  const width = names.length;
  const timeAt = time.names
    .map((wanted) => names.findIndex((name) => looseName(name) === looseName(wanted)))
    .find((at) => at >= 0);
  if (timeAt === undefined) return `len(cells) >= ${width}`;
  const isTime = (cell: string): string => {
    const text = `trim(${cell}, ' "')`;
    return `(${looksLikeTime(text)} OR (${decodeTimestamp(text, time.type)}) IS NOT NULL)`;
  };
  const signs = [
    // Rows may leave out their last cells.
    `len(cells) >= least(${width}, greatest(firstWidth, 2)) AND ${isTime(`cells[${timeAt + 1}]`)}`,
    // A delimiter in the stray text moves the later cells along, so they are counted from the end.
    `len(cells) > ${width} AND ${isTime(`cells[${timeAt - width}]`)}`,
    // Text seldom has tabs, so their number is enough.
    ...(delimiter === "\t" ? [`len(cells) = ${width}`] : []),
  ];
  return signs.map((sign) => `(${sign})`).join(" OR ");
}
