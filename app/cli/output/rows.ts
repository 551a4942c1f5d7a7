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

/** In a JSON document, each row is on a line of its own. */
export const jsonRowStart = "\n  ";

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
    encoder ??= await encoderOf(options, Object.keys(rows[0]), rows);
    yield (isFirst ? encoder.head : encoder.between) + encoder.batch(rows);
  }
  const { head, tail } = encoder ?? (await encoderOf(options, options.columns, []));
  yield encoder ? tail : head + tail;
}

interface Encoder {
  readonly head: string;
  readonly batch: (rows: readonly Row[]) => string;
  /** What goes between two batches. */
  readonly between: string;
  readonly tail: string;
}

export async function encoderOf(
  options: RowsOptions,
  columns: readonly string[],
  sample: readonly Row[],
): Promise<Encoder> {
  const cells = (row: Row): unknown[] => columns.map((name) => row[name]);
  const lines = (head: string, line: (row: Row) => string): Encoder => ({
    head,
    batch: (rows) => rows.map((row) => `${line(row)}\n`).join(""),
    between: "",
    tail: "",
  });
  switch (options.format) {
    case "json": {
      const batch = (rows: readonly Row[]): string => rows.map((row) => jsonRowStart + jsonText(row)).join(",");
      return { head: '{ "rows": [', batch, between: ",", tail: "\n] }\n" };
    }
    case "jsonl":
      return lines("", (row) => jsonText(row));
    case "csv": {
      const csv = await csvWriter(options.formulaGuard);
      return { head: csv([columns]), batch: (rows) => csv(rows.map(cells)), between: "", tail: "" };
    }
    case "table": {
      const { head, line } = tableLayout(columns, sample.map(cells));
      return lines(`${head}\n`, (row) => line(cells(row)));
    }
  }
}

/** A null is an empty field, and empty text is a quoted one. */
async function csvWriter(formulaGuard: boolean): Promise<(rows: readonly (readonly unknown[])[]) => string> {
  const { stringify } = await import("csv-stringify/sync");
  const field = (value: unknown): string | null => {
    if (value === null || value === undefined) return null;
    return formulaGuard && isFormula(value) ? `'${value}` : valueText(value);
  };
  // Semicolons and tabs are quoted too, since some spreadsheets would start a new cell at one.
  const options = { quoted_match: /^$|[;\t\r]/ };
  return (rows) =>
    stringify(
      rows.map((cells) => cells.map(field)),
      options,
    );
}

/** The library's `escape_formulas` would also guard "-0.50", and a decimal arrives here as text. */
function isFormula(value: unknown): value is string {
  return typeof value === "string" && /^[=+\-@\t\r]/.test(value) && !/^-\d+(\.\d+)?$/.test(value);
}
