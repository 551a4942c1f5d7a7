import { invalid } from "../../base/errors.ts";
import { readBytes } from "../../base/read-bytes.ts";
import { describeType, type Schema } from "../../base/schema/data-type.ts";
import type { ErasedField } from "../../catalog/stream/erased-values.ts";
import { decodeValue, jsonField } from "../../sql/decode/decode-value.ts";
import type { Session, Table } from "../../sql/session.ts";
import { ident, quote, type Relation, unionAll } from "../../sql/text.ts";
import type { SqlTask } from "../../storage/tasks/task.ts";
import { matchColumns, namesFor } from "../import/match-columns.ts";
import { type NormalisedColumn, normalise } from "../import/normalise.ts";
import { markNamed } from "../import/number-formats.ts";
import { readCsv } from "../import/read-csv.ts";
import { type InputFile, readFile, type TextOptions } from "../import/read-file.ts";
import { readJson } from "../import/read-json.ts";
import { withFileName } from "../import/reading-errors.ts";
import { looseName, type Records } from "../import/records.ts";
import { transcode } from "../import/transcode.ts";
import { unpack } from "../import/unpack.ts";

/** A table of some files' rows, with a column for each field. A row that can't be read is an error: it is somebody. */
export async function readValues(
  task: SqlTask,
  files: readonly InputFile[],
  fields: readonly ErasedField[],
  options: TextOptions,
): Promise<{ values: Table; notes: string[] }> {
  const columns: Schema = Object.fromEntries(fields.map(({ name, type }) => [name, { ...type, nullable: false }]));
  const tables: Relation[] = [];
  const notes: string[] = [];
  for (const file of files) {
    await withFileName(file.name, async () => {
      const records = await recordsOf(task, file, columns, options);
      if (records.count === 0) return;
      const read = await valuesIn(task.sql, records, columns, options);
      tables.push(read.values);
      notes.push(...[...records.notes, ...read.notes].map((note) => `${file.name}: ${note}`));
    });
  }
  const values = tables.length > 0 ? await task.sql.table(`(SELECT DISTINCT * FROM ${unionAll(tables)})`) : undefined;
  if (values?.rows) return { values, notes };
  throw invalid(`There are no values in ${files.map(({ name }) => name).join(", ")}.`, "Give at least one.");
}

/** Reads a file as `ingest` does. For one column it may also be a bare list, of lines or of JSON values. */
async function recordsOf(task: SqlTask, file: InputFile, columns: Schema, options: TextOptions): Promise<Records> {
  const local = await file.fetch(task.newPath(".data"));
  const expected = Object.entries(columns).flatMap(([name, type]) => namesFor(columns, name, type));
  const records = await readFile(task, file, local, expected, options);
  const [name, other] = Object.keys(columns);
  const { original, delimiter } = records;
  const own = records.fields.filter((field) => !file.folders.some(([folder]) => folder === field.name));
  const isParquet = !original && delimiter === undefined;
  const hasColumn = own.some((field) => expected.map(looseName).includes(looseName(field.name)));
  if (name === undefined || other !== undefined || isParquet || hasColumn || (original && own.length > 0))
    return records;

  const { path, notes } = await transcode(task, (await unpack(task, local)).path, options.encoding);
  if (/^\s*\[\s*["\d-]/.test((await readBytes(path, 1024)).toString()))
    return asBareValues(await readJson(task.sql, path, "array"), name);
  if (delimiter === undefined) return asBareValues(records, name);
  if (own.length > 1) return records;
  const lines = await readCsv(task, path, { line: 0, delimiter, names: [name], isPadded: true }, options.quotes);
  return { ...lines, notes: [...notes, `It has no header "${name}", so every line is a value.`] };
}

/** JSON records that are themselves a column's values. */
function asBareValues({ original, ...records }: Records, name: string): Records {
  const value = `TRY_CAST(${original?.text} AS JSON)`;
  const text = `coalesce(${jsonField(value).text}, nullif(${original?.text}, 'null'))`;
  return { ...records, fields: [{ name, value, text, kind: "json" }] };
}

async function valuesIn(
  sql: Session,
  records: Records,
  columns: Schema,
  { decimal }: TextOptions,
): Promise<{ values: Relation; notes: string[] }> {
  const { matches } = matchColumns(columns, records, "Give the file's column that name. Nothing was erased.");
  if (matches.length === 0) throw invalid("Its rows have no columns.", "Write each as an object.");
  const normalised = await normalise(sql, records, matches, markNamed(decimal));
  await refuseTotal(sql, records);
  const typed = normalised.columns.map((column) => `${typedSql(column)} AS ${ident(column.name)}`);
  const isBlank = matches.map(({ field }) => `coalesce(${trimmed(field.text)}, '') = ''`).join(" AND ");
  const { name: rows } = await sql.table(`(SELECT _line, ${records.malformed?.reason ?? "NULL::VARCHAR"} AS _malformed,
    ${isBlank} AS _blank, ${typed} FROM ${records.slice(0, records.count)})`);

  const faults = matches.map(({ name, type }) => {
    const fault = `Column "${name}" is missing, or is not of type ${describeType(type)}.`;
    return `WHEN ${ident(name)} IS NULL THEN ${quote(fault)}`;
  });
  const isUnparsed = records.original ? `_blank AND _line IN (SELECT _line FROM ${unparsed(records)})` : "false";
  const fault = `CASE WHEN _malformed IS NOT NULL THEN _malformed WHEN ${isUnparsed} THEN 'It is not valid JSON.'
    WHEN _blank THEN NULL ${faults.join(" ")} END`;
  const [[line, reason] = []] = await sql.rows(
    `SELECT _line, ${fault} AS _fault FROM ${rows} WHERE _fault IS NOT NULL ORDER BY _line LIMIT 1`,
  );
  if (reason) throw invalid(`On ${records.unit} ${line}: ${reason}`, "Mend it. Nothing was erased.");

  const [[blanks = 0, first] = []] = await sql.numbers(`SELECT count(*), min(_line) FROM ${rows} WHERE _blank`);
  const skipped = blanks > 0 ? [`Rows with no value were left out: ${blanks}, from ${records.unit} ${first}.`] : [];
  const values = `(SELECT ${matches.map(({ name }) => ident(name))} FROM ${rows} WHERE NOT _blank)`;
  return { values, notes: [...normalised.notes, ...skipped] };
}

/** A spreadsheet's sum of some ids is an id too, and somebody else's. */
async function refuseTotal(sql: Session, { fields, count, slice }: Records): Promise<void> {
  const labels = fields.flatMap(({ kind, text }) =>
    kind === "cell" ? `regexp_full_match(trim(${text}), '(?i)((grand|sub) ?)?(totals?|sum):?')` : [],
  );
  if (labels.length < 2) return;
  const [[line] = []] = await sql.rows(`SELECT _line FROM ${slice(0, count)} WHERE ${labels.join(" OR ")} LIMIT 1`);
  if (line !== undefined)
    throw invalid(`Line ${line} looks like a total.`, "Remove it, or its label. Nothing was erased.");
}

function unparsed({ original, slice, count }: Records): Relation {
  return `(FROM ${slice(0, count)} WHERE NOT json_valid(${original?.text}))`;
}

/** A space that was pasted with an address would otherwise leave its owner's records in place. */
function trimmed(text: string): string {
  return String.raw`regexp_replace(${text}, '^[\s\p{Zs}]+|[\s\p{Zs}]+$', '', 'g')`;
}

function typedSql({ type, field, value }: NormalisedColumn): string {
  const given = type.kind === "string" && field.kind === "cell" ? `nullif(${trimmed(value)}, '')` : value;
  return decodeValue(type, jsonField(`to_json(${given})`));
}
