import { decodeValue, type Field, jsonField } from "../../sql/decode/decode-value.ts";
import { quote } from "../../sql/text.ts";
import type { SqlTask } from "../../storage/tasks/task.ts";
import { withBoundedScans } from "../import/few-at-a-time.ts";
import type { Match } from "../import/match-columns.ts";
import { type NormalisedColumn, normalise } from "../import/normalise.ts";
import { markNamed } from "../import/number-formats.ts";
import { type InputFile, readFile, type TextOptions } from "../import/read-file.ts";
import type { Records } from "../import/records.ts";
import type { TimeAdvice } from "../import/time-formats.ts";
import { type FileRows, writeRows } from "./file-rows.ts";
import { expectedNames, matchFields } from "./match-fields.ts";
import { type Cell, noText, withOtherColumns } from "./other-rows.ts";
import { checkHasKey, type DiffPlan } from "./plan-diff.ts";
import { inWindowZone, withFirstDay } from "./window-dates.ts";

const timeAdvice: TimeAdvice = { format: (pattern) => `--time-format "${pattern}"` };

/** Reads any file that `ingest` can, with the same code. Undefined if it has no columns at all. */
export async function readAnyFile(
  task: SqlTask,
  plan: DiffPlan,
  file: InputFile,
  local: string,
  options: TextOptions,
): Promise<FileRows | undefined> {
  const read = await readFile(task, file, local, expectedNames(plan), options);
  if (read.count === 0 && read.original) return undefined;
  const { matches, all, others } = matchFields(plan, read);
  const found = matches.map(({ name }) => name);
  checkHasKey(plan, "It", found, all);
  await refuseStrayQuotes(plan, read, matches);

  const records = await withBoundedScans(task.sql, read);
  const dated = matches.map((match) => withFirstDay(plan, match));
  const { columns, notes } = await normalise(task.sql, records, dated, markNamed(options.decimal), timeAdvice);
  const cells = new Map(columns.map((column, at) => [column.name, cellOf(plan, records, column, `_json${at}`)]));
  const values = columns.map(({ value }, at) => `to_json(${value}) AS _json${at}`);
  const normalised = `(SELECT ${["*", ...values]} FROM ${records.slice(0, records.count)})`;
  const source = { source: quote(`${file.name}, ${records.unit} `), line: "_line", malformed: malformedIn(records) };
  const rows = await writeRows(task, withOtherColumns(plan, normalised, cells, source));
  return { rows, found, others, isCsv: records.delimiter !== undefined, notes: [...records.notes, ...notes] };
}

async function refuseStrayQuotes(plan: DiffPlan, records: Records, matches: readonly Match[]): Promise<void> {
  const time = matches.find(({ name }) => name === plan.identity.time);
  const type = time?.type.kind === "timestamp" ? time.type : {};
  await records.refuseStrayQuotes?.({ names: time ? [time.field.name] : [], type });
}

function cellOf(plan: DiffPlan, { original }: Records, column: NormalisedColumn, json: string): Cell {
  const { name, type, field } = column;
  const sent = original && field.kind === "json" ? { message: original.text, name: field.name } : undefined;
  const decoded: Field = { ...jsonField(json), sent };
  return { value: inWindowZone(plan, name, decodeValue(type, decoded), decoded.text), text: decoded.text };
}

function malformedIn({ malformed, original }: Records): string {
  if (original) return `CASE WHEN ${original.object} IS NULL THEN 'It is not a JSON object.' END`;
  return malformed?.reason ?? noText;
}
