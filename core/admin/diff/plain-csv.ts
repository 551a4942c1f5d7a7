import { readBytes } from "../../base/read-bytes.ts";
import { ident, quote } from "../../sql/text.ts";
import type { SqlTask } from "../../storage/tasks/task.ts";
import { findHeader, type Header } from "../import/find-header.ts";
import { folderFields, headBytes, type InputFile, type TextOptions } from "../import/read-file.ts";
import { jsonLayoutOf } from "../import/read-json.ts";
import { literalPath } from "../import/read-lines.ts";
import type { FileField } from "../import/records.ts";
import { type FileRows, writeRows } from "./file-rows.ts";
import { expectedNames, matchFields } from "./match-fields.ts";
import { plainCell } from "./plain-cells.ts";
import { hasWholeKey, plainOrFail, plainRows } from "./plain-rows.ts";
import type { DiffPlan } from "./plan-diff.ts";

/**
 * Reads CSV as programs write it, in one parallel pass: UTF-8, a header on the first line, and values that need nothing
 * inferred. For any other file it gives undefined, or its statement fails.
 */
export async function readPlainCsv(
  task: SqlTask,
  plan: DiffPlan,
  file: InputFile,
  path: string,
  options: TextOptions,
): Promise<FileRows | undefined> {
  if (options.encoding !== undefined || options.decimal === "comma") return undefined;
  const header = await plainHeader(plan, file, path);
  if (!header) return undefined;
  const own = header.names.map(
    (name, at): FileField => ({ name: name || `column${at + 1}`, value: `_c${at}`, text: `_c${at}`, kind: "cell" }),
  );
  const { matches, others } = matchFields(plan, { fields: [...own, ...folderFields(file, { fields: own })] });
  const found = matches.map(({ name }) => name);
  if (!hasWholeKey(plan, found)) return undefined;

  const quoteCharacter = quote(options.quotes === "text" ? "" : '"');
  const scan = `read_csv(${literalPath(path)}, columns = {${own.map(({ text }) => `${text}: 'VARCHAR'`)}},
    header = true, auto_detect = false, delim = ${quote(header.delimiter)}, quote = ${quoteCharacter}, escape = ${quoteCharacter},
    allow_quoted_nulls = false, strict_mode = true, compression = 'none', hive_partitioning = false)`;
  // Only in a file that is divided by commas is a point sure to begin a fraction.
  const isPointSure = header.delimiter === "," || options.decimal === "point";
  const cells = new Map(matches.map((match) => [match.name, plainCell(plan, match, isPointSure)]));
  // A line break in a cell may be a stray quote's doing.
  const areOneLine = matches
    .filter(({ type }) => type.kind === "string")
    .map(
      ({ name }) =>
        `${ident(name)} IS NULL OR NOT (contains(${ident(name)}, chr(10)) OR contains(${ident(name)}, chr(13)))`,
    );
  const checked = plainOrFail(plan, plainRows(plan, scan, cells), found, areOneLine);
  return { rows: await writeRows(task, checked), found, others, isCsv: true, notes: [] };
}

async function plainHeader(plan: DiffPlan, file: InputFile, path: string): Promise<Header | undefined> {
  const head = new TextDecoder().decode(await readBytes(path, headBytes)).replaceAll("\r\n", "\n");
  // The last character may have been cut in two.
  if (/[\0\r\ufffd]/.test(head.slice(0, -1)) || jsonLayoutOf(file.name, head)) return undefined;
  const header = findHeader(head, expectedNames(plan));
  return header?.line === 1 && !header.isPadded ? header : undefined;
}
