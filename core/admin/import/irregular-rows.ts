import { type DuckDBValue, listValue } from "@duckdb/node-api";
import { type ContinuumError, invalid } from "../../base/errors.ts";
import type { Session, Table } from "../../sql/session.ts";
import type { Relation } from "../../sql/text.ts";
import type { Dialect } from "./csv-rows.ts";
import { type Cells, parseRow } from "./parse-row.ts";

/** The lines of one row, as far as they have been read. */
interface PartialRow {
  readonly firstLine: number;
  readonly lines: string[];
}

/** Parses the lines that DuckDB skipped, which are in order, into rows of the shape that `readRows` gives. */
export async function parseIrregularRows(sql: Session, skipped: Table, dialect: Dialect): Promise<Relation> {
  const table = await sql.create(["_line BIGINT", "_lineCount BIGINT", "_cells VARCHAR[]", "_text VARCHAR"]);
  let row: PartialRow | undefined;
  for await (const page of sql.pages(skipped, ["_line", "_text"])) {
    const finished: DuckDBValue[][] = [];
    for (const [number, value] of page) {
      const text = String(value);
      row ??= { firstLine: Number(number), lines: [] };
      // The line that should have gone on with an open cell was read as a row of its own.
      if (Number(number) !== row.firstLine + row.lines.length) throw unclosedQuote(row);
      row.lines.push(text);
      if (row.lines.length > 1 && !canCloseCell(text)) continue;

      const cells = parseRow(row.lines.join("\n"), dialect);
      if (cells === "malformed") throw unclosedQuote(row);
      if (cells === "open") continue;
      finished.push(valuesOf(row, cells, dialect.width));
      row = undefined;
    }
    await sql.append(table, finished);
  }
  if (row) throw unclosedQuote(row);
  return table;
}

/** Only a quote that is not doubled can. Parsing the row again at every line would take quadratic time. */
function canCloseCell(line: string): boolean {
  return line.replaceAll('""', "").includes('"');
}

function valuesOf({ firstLine, lines }: PartialRow, cells: Cells, width: number): DuckDBValue[] {
  const hasTooMany = cells.slice(width).some((cell) => cell?.trim());
  return [BigInt(firstLine), BigInt(lines.length), listValue(cells), hasTooMany ? lines.join("\n") : null];
}

function unclosedQuote({ firstLine }: PartialRow): ContinuumError {
  return invalid(
    `Line ${firstLine} opens a quote that is not closed, so the rows after it can't be told apart.`,
    "Close it, and write each quote inside a quoted cell twice. If the file's quotes are ordinary text, add --quotes text.",
  );
}
