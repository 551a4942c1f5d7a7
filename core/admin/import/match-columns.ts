import { invalid } from "../../base/errors.ts";
import { type DataType, type Origin, originOf, type Schema, typeIn } from "../../base/schema/data-type.ts";
import { fieldAt } from "../../sql/decode/decode-value.ts";
import { type Fields, type FileField, looseName, type TimeColumn } from "./records.ts";

/** A stream's column, and the file's field that supplies it. */
export interface Match {
  readonly name: string;
  readonly type: DataType;
  readonly origin: Origin;
  readonly field: FileField;
  /** The record already has it where the stream looks for it. */
  readonly inPlace: boolean;
}

/** A file that is not a table at all can have thousands of "names", of any length. */
const namesShownMax = 20;
const nameLengthShownMax = 60;

/** What a file may call a column, likeliest first: its own name, and the one that `.from()` gives, if any. */
export function namesFor(columns: Schema, name: string, type: DataType): string[] {
  const origin = originOf(name, type);
  const source = sourceNameOf(origin);
  if (source === "" || source === name) return [name];
  // If another column has the source's name, a field of that name is more likely to be that column.
  const prefersSource = origin.part === "value" && !typeIn(columns, source);
  return prefersSource ? [source, name] : [name, source];
}

function sourceNameOf(origin: Origin): string {
  if ("path" in origin) return origin.path.join(".");
  return origin.part === "header" ? origin.name : "";
}

export function timeColumnOf({ columns, time }: { columns: Schema; time: string }): TimeColumn | undefined {
  const type = columns[time];
  return type?.kind === "timestamp" ? { names: namesFor(columns, time, type), type } : undefined;
}

const streamRemedy =
  "Rename the file's column, read it with .from(\"its name\"), or declare the stream's column .nullable().";

/** Finds each column among a file's fields. A file that lacks a required one is refused. */
export function matchColumns(
  columns: Schema,
  records: Fields,
  remedy = streamRemedy,
): { matches: Match[]; absent: string[] } {
  const { fields } = records;
  const claimed = new Set(Object.entries(columns).flatMap(([name, type]) => namesFor(columns, name, type)));
  const matches: Match[] = [];
  const absent: string[] = [];
  for (const [name, type] of Object.entries(columns)) {
    const origin = originOf(name, type);
    const names = namesFor(columns, name, type);
    const atPath = origin.part === "value" ? fieldAtPath(records, origin.path) : undefined;
    const [field, rival] = atPath ? [atPath] : fieldsNamed(fields, names, claimed);
    if (field && rival)
      throw invalid(`Both "${field.name}" and "${rival.name}" could be column "${name}".`, "Rename or remove one.");
    if (field) {
      matches.push({ name, type, origin, field, inPlace: atPath !== undefined });
    } else {
      refuseUnreadable(records, name, origin.part === "value" ? [...names, ...origin.path.slice(0, 1)] : names);
      absent.push(name);
    }
  }
  const missing = absent.filter((name) => !columns[name]?.nullable && columns[name]?.kind !== "json");
  if (missing.length === 0 || fields.length === 0) return { matches, absent };
  throw invalid(`It has no column ${listed(missing)}. It has: ${listed(fields.map(({ name }) => name))}.`, remedy);
}

/**
 * The fields with the first of `names` that any field has. Failing that, letter case and punctuation are ignored, but
 * only for the fields that no column has `claimed` by its exact name.
 */
function fieldsNamed(
  fields: readonly FileField[],
  names: readonly string[],
  claimed: ReadonlySet<string>,
): FileField[] {
  const unclaimed = fields.filter((field) => !claimed.has(field.name));
  const exact = names.map((name) => fields.filter((field) => field.name === name));
  const loose = names.map((name) => unclaimed.filter((field) => looseName(field.name) === (looseName(name) || name)));
  return [...exact, ...loose].find((found) => found.length > 0) ?? [];
}

export function listed(names: readonly string[]): string {
  const shown = names.slice(0, namesShownMax);
  return shown.map((name) => JSON.stringify(name.slice(0, nameLengthShownMax))).join(", ");
}

/** A column that is there and can't be read must not pass for one that is absent, and so null. */
function refuseUnreadable({ unreadable = [] }: Fields, column: string, names: readonly string[]): void {
  const found = unreadable.find(({ name }) => names.map(looseName).includes(looseName(name)));
  if (!found) return;
  throw invalid(
    `Its column "${found.name}" can't be read: ${found.problem}.`,
    `${found.remedy}, or take "${column}" out of the stream to go on without it.`,
  );
}

/** The value at a path, such as `user.name`, in a JSON record or in a Parquet file's nested column. */
function fieldAtPath({ fields, original }: Fields, [top, ...rest]: readonly string[]): FileField | undefined {
  const field = fields.find(({ name, kind }) => name === top && (kind === "json" || kind === "typed"));
  if (!field || rest.length === 0) return original && field;
  const { text, json } = fieldAt(`to_json(${field.value})`, rest);
  return { name: [top, ...rest].join("."), value: json, text, kind: original ? "json" : "typed" };
}
