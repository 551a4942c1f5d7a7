import { invalid } from "../errors.ts";
import { limits } from "../limits.ts";
import type { Session } from "../sql/session.ts";
import { quote, type Relation } from "../sql/text.ts";
import { cellThen, type Header, quotedCell } from "./find-header.ts";
import { linesOf } from "./read-lines.ts";
import { type FileField, type Records, sliceOfTable } from "./records.ts";

/**
 * Reads CSV and its relatives. DuckDB's own reader gives no line numbers, and either stops at an irregular row or
 * silently drops its extra cells, so it reads only the lines.
 */
export async function readTable(sql: Session, path: string, header: Header): Promise<Records> {
  const { delimiter, names, padded } = header;
  if (names.length > 10 * limits.columnsMax)
    throw invalid(`It has ${names.length} columns.`, `Keep to ${10 * limits.columnsMax}.`);
  const rows = await joinQuotedLines(sql, `(FROM ${linesOf(path)} WHERE _line > ${header.line})`, delimiter);
  const unquoted = `CASE WHEN regexp_full_match(c, ${quote(quotedCell)}) THEN replace(trim(c, ' ')[2:-2], '""', '"')
    ELSE nullif(${padded ? "trim(c, ' ')" : "c"}, '') END`;
  const cells = `CASE WHEN contains(_text, '"')
    THEN regexp_extract_all(_text || ${quote(delimiter)}, ${quote(cellThen(delimiter))}, 1)
    ELSE string_split(_text, ${quote(delimiter)}) END`;
  const blank = `(?:\\s|""|[${delimiter}\x1a])*`;
  const table = await sql.table(`(SELECT _line, CASE WHEN len(_cells) > ${names.length} THEN _text END AS _text, _cells
    FROM (SELECT *, list_transform(${cells}, lambda c: ${unquoted}) AS _cells
      FROM ${rows} WHERE NOT regexp_full_match(_text, ${quote(blank)})))`);
  const [[short = 0, firstShort] = []] = await sql.numbers(
    `SELECT count(*), min(_line) FROM ${table.name} WHERE len(_cells) < ${names.length}`,
  );
  const fields = names.map((name, at): FileField => {
    const cell = `_cells[${at + 1}]`;
    return { name: name || `column${at + 1}`, value: cell, text: cell, kind: "cell" };
  });
  const reason = `CASE WHEN _text IS NOT NULL AND trim(array_to_string(_cells[${names.length + 1}:], '')) <> ''
    THEN 'It has ' || len(_cells) || ' cells, and the header has ${names.length}. Put quotes around a cell that holds the delimiter.' END`;
  return {
    count: table.rows,
    unit: "line",
    fields,
    slice: sliceOfTable(table.name),
    broken: { reason, text: "_text" },
    delimiter,
    notes: [
      ...(header.line > 1 ? [`The header is line ${header.line}; what is above it was left out.`] : []),
      ...(short > 0 ? [`Rows with fewer cells than the header: ${short}, from line ${firstShort}.`] : []),
    ],
  };
}

/** Makes one row of the lines that a quoted cell runs across. */
async function joinQuotedLines(sql: Session, source: Relation, delimiter: string): Promise<Relation> {
  const bare = ` *(?:[^ "${delimiter}][^${delimiter}]*)?`;
  const before = `(?:(?:${quotedCell}|${bare})[${delimiter}])*`;
  const endsOpen = (text: string): string => `regexp_full_match(${text}, ${quote(`${before} *"(?:[^"]|"")*`)})`;
  const { name: lines } = await sql.table(
    `(SELECT *, contains(_text, '"') AND ${endsOpen("_text")} AS opens FROM ${source})`,
  );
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
  if (Number.isNaN(unclosed)) return rows;
  throw invalid(
    `Line ${unclosed} opens a quote that is not closed, so the rows after it can't be told apart.`,
    "Close it, and write each quote inside a quoted cell twice.",
  );
}
