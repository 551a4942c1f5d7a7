import { invalid } from "../../base/errors.ts";
import type { TimestampOptions } from "../../base/schema/data-type.ts";
import type { Session } from "../../sql/session.ts";
import { quote, type Relation } from "../../sql/text.ts";
import { decodeTimestamp } from "../../storage/source/decode/decode-timestamp.ts";
import { cellThen, type Header, quotedCell } from "./find-header.ts";
import { looseName } from "./records.ts";
import { looksLikeTime } from "./time-spellings.ts";

/** A stream's event time, and what a header may call it. */
export interface TimeColumn {
  readonly names: readonly string[];
  readonly type: TimestampOptions;
}

const quotesRemedy =
  "If the file's quotes are ordinary text, add --quotes text. If that is one cell, add --quotes cells. Or put quotes around the cell, and write its own quote twice.";

/** A line's cells, each still with its quotes. */
export function cellsOf(text: string, delimiter: string): string {
  return `CASE WHEN contains(${text}, '"')
    THEN regexp_extract_all(${text} || ${quote(delimiter)}, ${quote(cellThen(delimiter))}, 1)
    ELSE string_split(${text}, ${quote(delimiter)}) END`;
}

/**
 * Makes one row of the lines that a quoted cell runs across. Given the `time` column, it refuses such a cell if those
 * lines look like rows of their own.
 */
export async function joinQuotedLines(
  sql: Session,
  source: Relation,
  header: Header,
  time: TimeColumn | undefined,
): Promise<Relation> {
  const { delimiter } = header;
  const bare = ` *(?:[^ "${delimiter}][^${delimiter}]*)?`;
  const before = `(?:(?:${quotedCell}|${bare})[${delimiter}])*`;
  const endsOpen = (text: string): string => `regexp_full_match(${text}, ${quote(`${before} *"(?:[^"]|"")*`)})`;
  const { name: lines } = await sql.table(
    `(SELECT *, contains(_text, '"') AND ${endsOpen("_text")} AS opens FROM ${source})`,
  );
  if (time && delimiter === "\t") await refuseSwallowedTabs(sql, lines, header);
  const [[opening] = []] = await sql.numbers(`SELECT count(*) FILTER (opens) FROM ${lines}`);
  if (opening === 0) return lines;
  // A line sets, keeps or flips "inside quotes", so the state after it is the last one set plus the flips since.
  const running = "OVER (ORDER BY _line ROWS UNBOUNDED PRECEDING)";
  const { name: rows } = await sql.table(`(
    WITH marked AS (SELECT *, ${endsOpen(`'"' || _text`)} AS stays FROM ${lines}),
      flipped AS (SELECT *, sum((opens AND NOT stays)::INTEGER) ${running} AS flips FROM marked),
      states AS (SELECT *, (coalesce(last_value(CASE WHEN opens = stays THEN opens::INTEGER + flips END IGNORE NULLS) ${running}, 0)
        + flips) % 2 = 0 AS ends FROM flipped),
      numbered AS (SELECT *, sum(ends::INTEGER) ${running} - ends::INTEGER AS number FROM states)
    SELECT min(_line) AS _line, string_agg(_text, chr(10) ORDER BY numbered._line) AS _text, count(*) > 1 OR NOT bool_or(ends) AS spans
    FROM numbered GROUP BY number ORDER BY number)`);
  const [[unclosed = Number.NaN] = []] = await sql.numbers(`SELECT min(_line) FROM ${rows}
    WHERE spans AND NOT regexp_full_match(_text, ${quote(`${before}(?:${quotedCell}|${bare})`)})`);
  if (!Number.isNaN(unclosed)) {
    throw invalid(
      `Line ${unclosed} opens a quote that is not closed, so the rows after it can't be told apart.`,
      "Close it, and write each quote inside a quoted cell twice. If the file's quotes are ordinary text, ingest it with --quotes text.",
    );
  }
  if (time) await refuseSwallowedRows(sql, `(FROM ${rows} WHERE spans)`, header, time);
  return rows;
}

/**
 * Two stray quotes, as in `"Hello` on one row and `24"` on a later one, make a well-formed cell of all that is between
 * them. A real cell with line breaks has at most one line that looks like a row: the one with the row's event time.
 */
async function refuseSwallowedRows(sql: Session, joined: Relation, header: Header, time: TimeColumn): Promise<void> {
  const cells = `list_transform(string_split(_text, chr(10)), lambda line: ${cellsOf("line", header.delimiter)})`;
  const lines = `(SELECT _line, len(lines) AS lineCount, len(lines[1]) AS firstWidth, unnest(lines) AS cells
    FROM (SELECT _line, ${cells} AS lines FROM ${joined}))`;
  const [[first, last] = []] = await sql.numbers(`SELECT _line, _line + lineCount - 1 FROM ${lines}
    WHERE ${looksLikeRow(header, time)} GROUP BY _line, lineCount HAVING count(*) > 1 ORDER BY _line LIMIT 1`);
  if (first === undefined) return;
  throw invalid(
    `A quote (") that opens a cell on line ${first} would make one row of lines ${first} to ${last}, which look like rows of their own.`,
    quotesRemedy,
  );
}

/** The same within one line of a TSV, which has the header's number of cells only if its quotes are ordinary text. */
async function refuseSwallowedTabs(sql: Session, lines: Relation, { names }: Header): Promise<void> {
  const [[line] = []] = await sql.numbers(`SELECT _line FROM ${lines}
    WHERE contains(_text, '"') AND NOT opens AND len(string_split(_text, chr(9))) = ${names.length}
      AND len(${cellsOf("_text", "\t")}) < ${names.length} ORDER BY _line LIMIT 1`);
  if (line === undefined) return;
  throw invalid(`A quote (") on line ${line} would join cells, and leave the row with too few.`, quotesRemedy);
}

/** Whether a line's `cells` are a row's, where the first of its neighbours has `firstWidth` cells. */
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
