import type { Session } from "../../sql/session.ts";
import { quote, type Relation } from "../../sql/text.ts";
import type { SqlTask } from "../../storage/tasks/task.ts";
import { parseIrregularRows } from "./irregular-rows.ts";
import { csvScan } from "./read-lines.ts";

export interface Dialect {
  readonly delimiter: string;
  /** The number of cells in the header. */
  readonly width: number;
  /** Whether the spaces around a cell are layout, and not data. */
  readonly isPadded: boolean;
  /** False if quotes are ordinary text. */
  readonly hasQuotes: boolean;
}

/** Room for the empty cells of a row that ends with a few more delimiters than the header does. */
const spareCells = 4;
/** A cell that no file has, since `transcode` refuses NULs. */
const endMarker = "chr(0)";

/**
 * Divides `lines` (`_line` and `_text`) into rows, in order. A row has `_line`, `_lineCount` and `_cells`, in which an
 * empty cell is null unless it is quoted. `_text` is null unless the row has too many cells, and then it is the row
 * as it was written.
 *
 * DuckDB's reader does the work, but it skips a row that has too many cells, or a cell such as `"Big" deal`. Its
 * lenient mode is no help, as it drops the extra cells and reads that one as `Big dea`. Nor is its table of rejects,
 * which takes 4.8 s and 500 MB for 500,000 rows, outside its memory limit. So we find the lines that it skipped, and
 * parse those few one by one.
 */
export async function readRows(task: SqlTask, lines: Relation, dialect: Dialect): Promise<Relation> {
  const { sql } = task;
  // DuckDB misses a quote after two spaces, and doesn't say which cells were quoted and must keep their spaces.
  if (dialect.isPadded && dialect.hasQuotes && (await containsQuote(sql, lines)))
    return parseIrregularRows(sql, await sql.table(lines), dialect);

  const path = task.newPath(".csv");
  const lineCount = await writeNumberedLines(task, lines, dialect, path);
  const regular = await sql.table(regularRows(path, dialect));

  const [[linesRead = 0] = []] = await sql.numbers(`SELECT coalesce(sum(_lineCount), 0) FROM ${regular.name}`);
  if (linesRead === lineCount) return regular.name;
  const read = `(SELECT unnest(range(_line, _line + _lineCount)) AS _line FROM ${regular.name})`;
  const skipped = await sql.table(`(FROM ${lines} ANTI JOIN ${read} USING (_line) ORDER BY _line)`);
  const irregular = await parseIrregularRows(sql, skipped, dialect);
  return `(FROM ${regular.name} UNION ALL FROM ${irregular} ORDER BY _line)`;
}

async function containsQuote(sql: Session, lines: Relation): Promise<boolean> {
  const found = await sql.rows(`SELECT 1 FROM ${lines} WHERE contains(_text, '"') LIMIT 1`);
  return found.length > 0;
}

/**
 * DuckDB doesn't say which line a row is from, nor whether a null is an empty cell or a missing one. So each line gets
 * its number as a first cell, and the end marker as a last one: line 7, `a,b`, becomes `7,a,b,␀`.
 */
async function writeNumberedLines(task: SqlTask, lines: Relation, dialect: Dialect, path: string): Promise<number> {
  const delimiter = quote(dialect.delimiter);
  const numbered = `_line || ${delimiter} || _text || ${delimiter} || ${endMarker}`;
  const [[count = 0] = []] = await task.sql.numbers(`COPY (SELECT ${numbered} FROM ${lines})
    TO ${quote(path)} (FORMAT csv, HEADER false, QUOTE '', ESCAPE '', NEW_LINE '\\n')`);
  return count;
}

function regularRows(path: string, { delimiter, width, isPadded, hasQuotes }: Dialect): Relation {
  const cells = Array.from({ length: width + spareCells + 1 }, (_, at) => `c${at}`);
  const quoteCharacter = quote(hasQuotes ? '"' : "");
  // In parallel, each thread guesses where its first row begins, and may guess a line inside a quoted cell.
  const scan = csvScan(
    path,
    `columns = {_line: 'BIGINT', ${cells.map((name) => `${name}: 'VARCHAR'`)}}, delim = ${quote(delimiter)},
    quote = ${quoteCharacter}, escape = ${quoteCharacter}, allow_quoted_nulls = false, null_padding = true,
    ignore_errors = true, parallel = false`,
  );
  const whole = `(SELECT _line, cells[:list_position(cells, ${endMarker}) - 1] AS cells
    FROM (SELECT _line, [${cells}] AS cells FROM ${scan}) WHERE list_contains(cells, ${endMarker}))`;

  // A cell with line breaks has taken in the markers and numbers between its lines.
  const lineBreak = quote(`[${delimiter}]\\x00\\n[0-9]+[${delimiter}]`);
  const restored = `list_transform(cells, lambda c: regexp_replace(c, ${lineBreak}, chr(10), 'g'))`;
  // Each cell is looked at by itself, since joining them would copy a wide row.
  const breaksInCell = "CASE WHEN contains(c, chr(10)) THEN len(string_split(c, chr(10))) - 1 ELSE 0 END";
  const lineCount = `1 + list_sum(list_transform(cells, lambda c: ${breaksInCell}))::BIGINT`;
  const counted = `(SELECT *, ${lineCount} AS _lineCount FROM ${whole})`;
  const written = `CASE WHEN _lineCount > 1 THEN ${restored} ELSE cells END`;
  const trimmed = isPadded ? `list_transform(${written}, lambda c: nullif(trim(c, ' '), ''))` : written;
  return `(SELECT _line, _lineCount, ${trimmed} AS _cells, NULL::VARCHAR AS _text FROM ${counted}
    WHERE trim(array_to_string(cells[${width + 1}:], '')) = '')`;
}
