import { invalid } from "../../base/errors.ts";
import { type DataType, type Origin, originOf, type Schema, typeIn } from "../../base/schema/data-type.ts";
import { fieldAt } from "../../storage/source/decode/decode-value.ts";
import { type FileField, looseName, type Records, type TimeColumn } from "./records.ts";

export interface Match {
  readonly name: string;
  readonly type: DataType;
  readonly origin: Origin;
  readonly field: FileField;
  /** The record already has it where the stream looks for it. */
  readonly inPlace: boolean;
}

/** What a file may call a column, likeliest first. */
export function namesFor(columns: Schema, name: string, type: DataType): string[] {
  const origin = originOf(name, type);
  const source = "path" in origin ? origin.path.join(".") : origin.part === "header" ? origin.name : "";
  if (source === "" || typeIn(columns, source)) return source === "" || source === name ? [name] : [name, source];
  return origin.part === "value" ? [source, name] : [name, source];
}

export function timeColumnOf({ columns, time }: { columns: Schema; time: string }): TimeColumn | undefined {
  const type = columns[time];
  return type?.kind === "timestamp" ? { names: namesFor(columns, time, type), type } : undefined;
}

/** Finds each column among a file's fields. A file that lacks a required one is refused. */
export function matchColumns(columns: Schema, records: Records): { matches: Match[]; absent: string[] } {
  const { fields } = records;
  const exact = new Set(Object.entries(columns).flatMap(([name, type]) => namesFor(columns, name, type)));
  const matches: Match[] = [];
  const absent: string[] = [];
  for (const [name, type] of Object.entries(columns)) {
    const origin = originOf(name, type);
    const held = origin.part === "value" ? fieldInPlace(records, origin.path) : undefined;
    const names = namesFor(columns, name, type);
    const tries = [
      ...names.map((wanted) => fields.filter((field) => field.name === wanted)),
      ...names.map((wanted) =>
        fields.filter((field) => !exact.has(field.name) && looseName(field.name) === (looseName(wanted) || wanted)),
      ),
    ];
    const [field, twin] = held ? [held] : (tries.find((found) => found.length > 0) ?? []);
    if (field && twin)
      throw invalid(`Both "${field.name}" and "${twin.name}" could be column "${name}".`, "Rename or remove one.");
    if (field) {
      matches.push({ name, type, origin, field, inPlace: held !== undefined });
    } else {
      refuseUnreadable(records, name, origin.part === "value" ? [...names, ...origin.path.slice(0, 1)] : names);
      absent.push(name);
    }
  }
  const required = absent.filter((name) => !columns[name]?.nullable && columns[name]?.kind !== "json");
  if (required.length === 0 || fields.length === 0) return { matches, absent };
  const list = (all: readonly string[]): string =>
    all
      .slice(0, 20)
      .map((name) => JSON.stringify(name.slice(0, 60)))
      .join(", ");
  throw invalid(
    `It has no column ${list(required)}. It has: ${list(fields.map(({ name }) => name))}.`,
    "Rename the file's column, read it with .from(\"its name\"), or declare the stream's column .nullable().",
  );
}

/** A column that is there and can't be read must not pass for one that is absent, and so null. */
function refuseUnreadable({ unreadable = [] }: Records, column: string, names: readonly string[]): void {
  const found = unreadable.find(({ name }) => names.map(looseName).includes(looseName(name)));
  if (!found) return;
  throw invalid(
    `Its column "${found.name}" can't be read: ${found.problem}.`,
    `${found.remedy}, or take "${column}" out of the stream to go on without it.`,
  );
}

function fieldInPlace({ fields, original }: Records, [top, ...rest]: readonly string[]): FileField | undefined {
  const field = fields.find(({ name, kind }) => name === top && (kind === "json" || kind === "typed"));
  if (!field || rest.length === 0) return original && field;
  const { text, json } = fieldAt(`to_json(${field.value})`, rest);
  return { name: [top, ...rest].join("."), value: json, text, kind: original ? "json" : "typed" };
}
