import { invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { Session } from "../../sql/session.ts";
import { quote } from "../../sql/text.ts";
import { type Header, quotedCell } from "./find-header.ts";
import { cellsOf, joinQuotedLines, type TimeColumn } from "./quoted-lines.ts";
import { linesOf } from "./read-lines.ts";
import { type FileField, type Records, sliceOfTable } from "./records.ts";

export interface TableOptions {
  /** Whether quotes enclose cells or are ordinary text. By default they enclose cells, unless they look stray. */
  readonly quotes?: "cells" | "text" | undefined;
  /** Without it, no quote looks stray. */
  readonly time?: TimeColumn | undefined;
}

/**
 * Reads CSV and its relatives. DuckDB's own reader gives no line numbers, and either stops at an irregular row or
 * silently drops its extra cells, so it reads only the lines.
 */
export async function readTable(sql: Session, path: string, header: Header, options: TableOptions): Promise<Records> {
  const { delimiter, names, padded } = header;
  if (names.length > 10 * limits.columnsMax)
    throw invalid(`It has ${names.length} columns.`, `Keep to ${10 * limits.columnsMax}.`);
  const isQuoted = options.quotes !== "text";
  const time = options.quotes === undefined ? options.time : undefined;
  const lines = `(FROM ${linesOf(path)} WHERE _line > ${header.line})`;
  const rows = isQuoted ? await joinQuotedLines(sql, lines, header, time) : lines;
  const plain = `nullif(${padded ? "trim(c, ' ')" : "c"}, '')`;
  const unquoted = `CASE WHEN regexp_full_match(c, ${quote(quotedCell)}) THEN replace(trim(c, ' ')[2:-2], '""', '"')
    ELSE ${plain} END`;
  const cells = isQuoted
    ? `list_transform(${cellsOf("_text", delimiter)}, lambda c: ${unquoted})`
    : `list_transform(string_split(_text, ${quote(delimiter)}), lambda c: ${plain})`;
  const blank = `(?:\\s|""|[${delimiter}\x1a])*`;
  const table = await sql.table(`(SELECT _line, CASE WHEN len(_cells) > ${names.length} THEN _text END AS _text, _cells
    FROM (SELECT *, ${cells} AS _cells FROM ${rows} WHERE NOT regexp_full_match(_text, ${quote(blank)})))`);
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
