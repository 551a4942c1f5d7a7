import { invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { Session } from "../../sql/session.ts";
import { quote, type Relation } from "../../sql/text.ts";
import type { SqlTask } from "../../storage/tasks/task.ts";
import { type Dialect, readRows } from "./csv-rows.ts";
import type { Header } from "./find-header.ts";
import { linesOf } from "./read-lines.ts";
import { type FileField, type Records, sliceOfTable } from "./records.ts";
import { refuseStrayQuotes } from "./stray-quotes.ts";

/** Whether quotes enclose cells, as in a spreadsheet's CSV, or are ordinary text, as in many a TSV. */
export type QuoteMeaning = "cells" | "text";

/** Every column is a field of each record, so there may be more than a stream can declare, but not without limit. */
const columnsMax = 10 * limits.columnsMax;

/** Reads a transcoded CSV or TSV. Unless `quotes` is given, they enclose cells, and may be found to be stray. */
export async function readCsv(
  task: SqlTask,
  path: string,
  header: Header,
  quotes: QuoteMeaning | undefined,
): Promise<Records> {
  const { sql } = task;
  const { delimiter, names, isPadded } = header;
  const width = names.length;
  if (width > columnsMax) throw invalid(`It has ${width} columns.`, `Keep to ${columnsMax}.`);

  const dialect: Dialect = { delimiter, width, isPadded, hasQuotes: quotes !== "text" };
  const lines = `(FROM ${linesOf(path)} WHERE _line > ${header.line})`;
  const rows = await readRows(task, lines, dialect);
  const table = await sql.table(`(FROM ${rows} WHERE NOT ${isBlankRow})`);

  const fields = names.map((name, at): FileField => {
    const cell = `_cells[${at + 1}]`;
    return { name: name || `column${at + 1}`, value: cell, text: cell, kind: "cell" };
  });
  const tooManyCells = quote(` cells, and the header has ${width}. Put quotes around a cell that holds the delimiter.`);
  return {
    count: table.rows,
    unit: "line",
    fields,
    slice: sliceOfTable(table.name),
    malformed: {
      reason: `CASE WHEN _text IS NOT NULL THEN 'It has ' || len(_cells) || ${tooManyCells} END`,
      text: "_text",
    },
    delimiter,
    notes: await notesOn(sql, table.name, header),
    refuseStrayQuotes:
      quotes === undefined ? (time) => refuseStrayQuotes(sql, { lines, rows: table.name, header }, time) : undefined,
  };
}

/** A row such as `,,,` is a spreadsheet's empty row. Ctrl-Z is how a DOS file ends. */
const isBlankRow = `(len(list_filter(_cells, lambda c: regexp_matches(c, ${quote("[^\\s\x1a]")}))) = 0)`;

async function notesOn(sql: Session, rows: Relation, header: Header): Promise<string[]> {
  const notes: string[] = [];
  if (header.line > 1) notes.push(`The header is line ${header.line}; what is above it was left out.`);
  const [[shortRows = 0, firstLine] = []] = await sql.numbers(
    `SELECT count(*), min(_line) FROM ${rows} WHERE len(_cells) < ${header.names.length}`,
  );
  if (shortRows > 0) notes.push(`Rows with fewer cells than the header: ${shortRows}, from line ${firstLine}.`);
  return notes;
}
