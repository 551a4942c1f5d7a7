import { invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { decodeGiven, givenText } from "../../sql/decode/decode-given.ts";
import type { Table } from "../../sql/session.ts";
import { ident, type Relation } from "../../sql/text.ts";
import { slotOf, textSql } from "../../storage/erased/field-text.ts";
import type { SqlTask } from "../../storage/tasks/task.ts";
import type { InputFile, TextOptions } from "../import/read-file.ts";
import { listWithOthers, type NamedField, resolveField, sameFields } from "./resolve-field.ts";
import { readValues } from "./values-file.ts";

export type EraseValue = string | number | bigint | boolean | Date;

/** Which records to erase. A record must have one of the values of each column. */
export interface Selection extends TextOptions {
  readonly where?: Readonly<Record<string, EraseValue | readonly EraseValue[]>> | undefined;
  /** Files in which each row has a value for each of `columns`. */
  readonly files?: readonly InputFile[] | undefined;
  readonly columns?: readonly string[] | undefined;
}

/** The values of one erasure, as they were given. They last only as long as the task. */
export interface GivenValues {
  readonly fields: readonly NamedField[];
  /** Each different `text`, as `textSql` spells it. */
  readonly texts: Table;
  readonly notes: readonly string[];
}

export async function givenValues(task: SqlTask, stream: StreamSpec, selection: Selection): Promise<GivenValues> {
  const { where = {}, files = [], columns = [] } = selection;
  const fields = fieldsOf(stream, Object.keys(where), columns, files.length > 0);
  const tables: Table[] = [];
  for (const field of fields)
    if (Object.hasOwn(where, field.name)) tables.push(await listed(task, field, [where[field.name]].flat()));
  const inFiles = fields.filter(({ name }) => columns.includes(name));
  const read = files.length > 0 ? await readValues(task, files, inFiles, selection) : undefined;
  if (read) tables.push(read.values);

  const count = tables.reduce((product, { rows }) => product * rows, 1);
  if (count > limits.erasedValuesMax)
    throw invalid(`That is ${count} values, and a stream remembers at most ${limits.erasedValuesMax}.`, "Give fewer.");
  const slots = fields.map(({ name }, at) => `${ident(name)} AS ${slotOf(at)}`);
  const all: Relation = `(SELECT ${slots} FROM ${tables.map(({ name }) => name)})`;
  const texts = await task.sql.table(`(SELECT DISTINCT nfc_normalize(${textSql(fields)}) AS text FROM ${all})`);
  return { fields, texts, notes: read?.notes ?? [] };
}

/** They are in order of name, so that the same columns always make the same rule. */
function fieldsOf(
  stream: StreamSpec,
  inWhere: readonly string[],
  inFiles: readonly string[],
  hasFiles: boolean,
): NamedField[] {
  if (hasFiles && inFiles.length === 0)
    throw invalid("It is not clear which column the file's values are of.", "Name it with --column.");
  if (!hasFiles && inFiles.length > 0)
    throw invalid("--column names a column of a file, and no file was given.", "Add --file, or use --where.");
  if (inWhere.length + inFiles.length === 0)
    throw invalid("Nothing says which records to erase.", "Give --where COLUMN=VALUE, or --file with --column.");
  const fields = [...inWhere, ...inFiles].sort().map((name) => resolveField(stream, name));
  const twice = fields.find((field, at) => fields.slice(0, at).some((other) => sameFields([field], [other])));
  if (twice)
    throw invalid(`Column "${twice.name}" is named twice.`, "Give all of its values in one way, and under one name.");
  const list = fields.find(({ isList }) => isList);
  if (list && fields.length > 1) throw listWithOthers(list.name);
  return fields;
}

/** A table of one column's values, read as those of a message are. */
async function listed({ sql }: SqlTask, { name, type }: NamedField, values: readonly unknown[]): Promise<Table> {
  if (values.length === 0) throw invalid(`Column "${name}" has no value to erase.`, "Give at least one.");
  const texts = values.map((value) => textOf(name, value));
  return sql.table(await decodeGiven(sql, { name, type }, texts, "Write it as a message would."));
}

function textOf(name: string, value: unknown): string {
  const text = givenText(value);
  // An unset shell variable must not erase every record whose field is empty.
  if (text) return text;
  throw invalid(
    `The value for column "${name}" is empty, or is not a plain value.`,
    "Give text, a number, a boolean or a Date.",
  );
}
