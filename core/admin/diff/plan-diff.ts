import { invalid } from "../../base/errors.ts";
import { t } from "../../base/schema/column.ts";
import { mapValues, type Schema, typeIn } from "../../base/schema/data-type.ts";
import { checkTimePattern } from "../../base/schema/time-pattern.ts";
import { allTime, type Range } from "../../base/time/ranges.ts";
import type { JobSpec } from "../../builder/job.ts";
import { coversAllTime } from "../../operators/common/analysis/output-windows.ts";
import { listed } from "../import/match-columns.ts";
import { checkTextOptions, type TextOptions } from "../import/read-file.ts";
import { identityOf, type RowIdentity } from "./row-identity.ts";

/** What the user says about the other side. */
export interface DiffOrder extends TextOptions {
  readonly key?: string | readonly string[] | undefined;
  readonly columns?: Readonly<Record<string, string>> | undefined;
  readonly tolerance?: number | undefined;
  readonly timeFormat?: string | undefined;
  readonly zone?: string | undefined;
}

export interface DiffPlan {
  readonly job: JobSpec;
  readonly identity: RowIdentity;
  readonly key: readonly string[];
  /** The job's columns, as the other side's are to be read. `_id` is among them only if it is in the key. */
  readonly columns: Schema;
  /** For some of those, what the other side calls them. */
  readonly otherNames: ReadonlyMap<string, string>;
  readonly range: Range;
  readonly tolerance: number;
}

/** Checks all that needs no rows. */
export function planDiff(job: JobSpec, range: Range, order: DiffOrder): DiffPlan {
  const { tolerance = 0 } = order;
  if (!(Number.isFinite(tolerance) && tolerance >= 0))
    throw invalid(`The tolerance is ${tolerance}.`, "Give a number that is zero or more, such as 0.01.");
  checkTextOptions(order);
  const identity = identityOf(job.plan);
  const key = order.key === undefined ? defaultKey(job, identity) : givenKey(job, [order.key].flat());
  const columns = { ...readingTypes(job.plan.columns, order), ...(key.includes("_id") && { _id: t.string().type }) };
  const otherNames = new Map(Object.entries(order.columns ?? {}));
  for (const name of otherNames.keys())
    checkColumn(job, columns, name, "Put the job's name first, as in --column windowStart=day.");
  return { job, identity, key, columns, otherNames, range: coversAllTime(job.plan) ? allTime : range, tolerance };
}

function defaultKey(job: JobSpec, { key }: RowIdentity): readonly string[] {
  if (key) return key;
  throw invalid(
    `The rows of "${job.name}" have no window and group to be paired by, so a key is needed.`,
    `Give --key with the columns that tell them apart. It has: ${listed(Object.keys(job.plan.columns))}. --key _id pairs rows that were made from the same records.`,
  );
}

/** A name may be several, with commas between them. */
function givenKey(job: JobSpec, given: readonly string[]): string[] {
  const { columns } = job.plan;
  const key = given.flatMap((name) =>
    typeIn(columns, name)
      ? [name]
      : String(name)
          .split(",")
          .map((part) => part.trim()),
  );
  if (key.length === 0) throw invalid("The key has no columns.", "Name at least one, or leave the key out.");
  for (const name of key) if (name !== "_id") checkColumn(job, columns, name, "Give --key the job's own names.");
  return [...new Set(key)];
}

function checkColumn(job: JobSpec, columns: Schema, name: string, remedy: string): void {
  if (typeIn(columns, name)) return;
  throw invalid(`"${job.name}" has no column ${listed([name])}. It has: ${listed(Object.keys(columns))}.`, remedy);
}

/** A column that comes straight from a stream still says where in a message it was, which means nothing here. */
function readingTypes(columns: Schema, { timeFormat, zone }: DiffOrder): Schema {
  // A spreadsheet names a month as Jan-26, which `strptime` reads as its first day.
  if (timeFormat !== undefined) checkTimePattern(timeFormat, "month");
  // Declaring a column checks its zone.
  if (zone !== undefined) t.timestamp({ zone });
  return mapValues(columns, ({ origin: _origin, ...type }) =>
    type.kind === "timestamp" ? { ...type, ...(timeFormat && { format: timeFormat }), ...(zone && { zone }) } : type,
  );
}

/** Refuses a side that lacks a column of the key. `has` are its own names, and `found` the job's that it supplies. */
export function checkHasKey(plan: DiffPlan, side: string, found: readonly string[], has: readonly string[]): void {
  const missing = plan.key.filter((name) => !found.includes(name));
  if (missing.length === 0) return;
  throw invalid(
    `${side} has no column ${listed(missing)}, which the key needs. It has: ${listed(has)}.`,
    `If it has that under another name, add --column ${missing[0]}=NAME. Or pair the rows by other columns, with --key.`,
  );
}

/** Refuses two sides that both have values and share none, since they would agree whatever those were. */
export function checkSharesValues(
  { job, identity, key, columns }: DiffPlan,
  other: { readonly name: string; readonly found: readonly string[]; readonly others: readonly string[] },
): void {
  const values = Object.keys(columns).filter((name) => !key.includes(name) && !identity.edges?.includes(name));
  if (values.length === 0 || other.others.length === 0 || values.some((name) => other.found.includes(name))) return;
  throw invalid(
    `No value would be compared. Beside the key, "${job.name}" has ${listed(values)}, and ${other.name} has ${listed(other.others)}.`,
    `Say which are the same, as in --column ${values[0]}=NAME. To compare only the keys, give a file that has no other column.`,
  );
}

export function noSuchColumn(side: string, name: string, has: readonly string[]): Error {
  return invalid(
    `${side} has no column ${listed([name])}. It has: ${listed(has)}.`,
    "Check the name after = in --column.",
  );
}
