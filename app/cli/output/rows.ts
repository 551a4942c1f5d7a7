import { extname } from "node:path";
import { Option } from "commander";
import { invalid } from "../../../core/base/errors.ts";
import { tableLayout } from "./table.ts";
import { jsonText, valueText } from "./text.ts";

type Row = Readonly<Record<string, unknown>>;
export type TextFormat = "table" | "json" | "jsonl" | "csv";
export type Format = TextFormat | "parquet" | "arrow";

export interface RowsOptions {
  readonly format: TextFormat;
  /** The header when there is no row to take one from. */
  readonly columns: readonly string[];
  readonly formulaGuard: boolean;
}

const byExtension: Readonly<Record<string, Format>> = {
  ".txt": "table",
  ".json": "json",
  ".jsonl": "jsonl",
  ".ndjson": "jsonl",
  ".csv": "csv",
  ".parquet": "parquet",
  ".arrow": "arrow",
  ".feather": "arrow",
};

export const formulaGuardOption = (): Option =>
  new Option("--no-formula-guard", "in CSV, don't put ' before text that a spreadsheet would run as a formula");

export function formatOfFile(file: string): Format | undefined {
  return byExtension[extname(file).toLowerCase()];
}

/** For standard output, which can hold only one format. */
export function chooseFormat<F extends Format>(format: F | undefined, json: boolean): F | "json" | "table" {
  if (!json || format === undefined || format === "json") return json ? "json" : (format ?? "table");
  throw invalid(`--json and --format ${format} ask for different output.`, "Give only one of them.");
}

/** Text, a batch at a time. Nothing is given before the first batch is read, so a refused query prints nothing. */
export async function* encodeRows(
  batches: AsyncIterable<readonly Row[]> | Iterable<readonly Row[]>,
  options: RowsOptions,
): AsyncIterable<string> {
  let encoder: Encoder | undefined;
  for await (const rows of batches) {
    if (!rows[0]) continue;
    const isFirst = encoder === undefined;
    encoder ??= encoderOf(options, Object.keys(rows[0]), rows);
    yield (isFirst ? encoder.head : encoder.between) + rows.map(encoder.row).join(encoder.between);
  }
  const { head, tail } = encoder ?? encoderOf(options, options.columns, []);
  yield encoder ? tail : head + tail;
}

interface Encoder {
  readonly head: string;
  readonly row: (row: Row) => string;
  readonly between: string;
  readonly tail: string;
}

function encoderOf({ format, formulaGuard }: RowsOptions, columns: readonly string[], sample: readonly Row[]): Encoder {
  const cells = (row: Row): unknown[] => columns.map((name) => row[name]);
  const lines = (head: string, line: (row: Row) => string): Encoder => ({
    head,
    row: (row) => `${line(row)}\n`,
    between: "",
    tail: "",
  });
  switch (format) {
    case "json":
      return { head: '{ "rows": [', row: (row) => `\n  ${jsonText(row)}`, between: ",", tail: "\n] }\n" };
    case "jsonl":
      return lines("", (row) => jsonText(row));
    case "csv": {
      const line = (values: readonly unknown[]): string => values.map((value) => csvField(value, formulaGuard)).join();
      return lines(`${line(columns)}\n`, (row) => line(cells(row)));
    }
    case "table": {
      const { head, line } = tableLayout(columns, sample.map(cells));
      return lines(`${head}\n`, (row) => line(cells(row)));
    }
  }
}

/** A null is an empty field, and empty text is a quoted one. */
function csvField(value: unknown, formulaGuard: boolean): string {
  const plain = valueText(value);
  // A decimal arrives as text, and a minus before nothing but digits is no formula.
  const isFormula = typeof value === "string" && /^[=+\-@\t\r]/.test(value) && !/^-\d+(\.\d+)?$/.test(value);
  const text = formulaGuard && isFormula ? `'${plain}` : plain;
  // Semicolons and tabs are quoted too, since some spreadsheets would start a new cell at one.
  return value === "" || /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
