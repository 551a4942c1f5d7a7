import { quote } from "../../sql/text.ts";
import type { Task } from "../../storage/task.ts";
import { findHeader } from "./find-header.ts";
import { jsonLayoutOf, readJson } from "./read-json.ts";
import { readParquet } from "./read-parquet.ts";
import { readTable, type TableOptions } from "./read-table.ts";
import { type FileField, looseName, type Records } from "./records.ts";
import { transcode } from "./transcode.ts";
import { headOf, unpack } from "./unpack.ts";

export interface InputFile {
  /** As the user knows it. */
  readonly name: string;
  /** What the folders on its path that are named `a=b` say. */
  readonly folders: readonly (readonly [name: string, value: string | null])[];
  /** Gives it as a local file, written at `spare` if it is not one already. */
  fetch(spare: string): Promise<string>;
}

const headBytes = 256 * 1024;

/** `expected` are names that a table's header is likely to have. */
export async function readFile(
  task: Task,
  file: InputFile,
  local: string,
  expected: readonly string[],
  options: TableOptions = {},
): Promise<Records> {
  const { path, isParquet } = await unpack(task, local);
  const records = isParquet
    ? await readParquet(task.sql, path)
    : await readText(task, file.name, path, expected, options);
  const own = new Set([...records.fields, ...(records.unreadable ?? [])].map(({ name }) => looseName(name)));
  const added = file.folders
    .filter(([name]) => !own.has(looseName(name)))
    .map(([name, given]): FileField => {
      const text = given === null ? "NULL::VARCHAR" : quote(given);
      return { name, value: text, text, kind: "cell" };
    });
  return { ...records, fields: [...records.fields, ...added] };
}

async function readText(
  task: Task,
  name: string,
  source: string,
  expected: readonly string[],
  options: TableOptions,
): Promise<Records> {
  const { path, notes } = await transcode(task, source);
  const head = (await headOf(path, headBytes)).toString();
  const layout = jsonLayoutOf(name, head);
  const header = layout ? undefined : findHeader(head, expected);
  const records = header
    ? await readTable(task.sql, path, header, options)
    : await readJson(task.sql, path, layout ?? "lines");
  return { ...records, notes: [...notes, ...records.notes] };
}
