import { mapValues } from "../../base/schema/data-type.ts";
import { type Match, matchColumns } from "../import/match-columns.ts";
import { type Fields, type FileField, looseName } from "../import/records.ts";
import { type DiffPlan, noSuchColumn } from "./plan-diff.ts";

/** Which of a file's fields supplies each of the job's columns. */
export interface Matched {
  readonly matches: readonly Match[];
  /** The names of all of its fields, and of those that supply nothing. */
  readonly all: readonly string[];
  readonly others: readonly string[];
}

/** What `query` adds to a job's own columns. By its loose name, `_id` would pass for a column called `id`. */
const queryColumns = ["_id", "_status"];

/** The names that a CSV's header is likely to have. */
export function expectedNames({ columns, otherNames }: DiffPlan): string[] {
  return [...Object.keys(columns), ...otherNames.values()];
}

/** Names match as they do in `ingest`, except where the user has said what the file calls a column. */
export function matchFields(plan: DiffPlan, records: Fields): Matched {
  const all = records.fields.map(({ name }) => name);
  const given = new Map<string, FileField>();
  for (const [name, otherName] of plan.otherNames) {
    const field =
      records.fields.find((each) => each.name === otherName) ??
      records.fields.find((each) => looseName(each.name) === (looseName(otherName) || otherName));
    if (!field) throw noSuchColumn("It", otherName, all);
    given.set(name, field);
  }
  const isFree = (field: FileField): boolean =>
    ![...given.values()].includes(field) && (!queryColumns.includes(field.name) || plan.key.includes(field.name));
  const free = records.fields.filter(isFree);
  const rest = Object.fromEntries(Object.entries(plan.columns).filter(([name]) => !given.has(name)));
  const optional = mapValues(rest, (type) => ({ ...type, nullable: true }));
  const byName = new Map(
    matchColumns(optional, { ...records, fields: free }).matches.map(({ name, field }) => [name, field]),
  );

  const matches = Object.entries(plan.columns).flatMap(([name, type]): Match[] => {
    const field = given.get(name) ?? byName.get(name);
    // As a required string, an empty cell stays as it was written: null, or empty text if it is quoted.
    const asWritten = { ...type, nullable: false };
    return field ? [{ name, type: asWritten, origin: { part: "value", path: [name] }, field, inPlace: false }] : [];
  });
  const unmatched = free.filter((field) => !matches.some((match) => match.field === field));
  return { matches, all, others: unmatched.map(({ name }) => name) };
}
