import { isKind } from "../../../base/errors.ts";
import type { Schema } from "../../../base/schema/data-type.ts";
import type { Ranges } from "../../../base/time/ranges.ts";
import type { Carried } from "../../../sql/changes.ts";
import { type ComputedColumn, guardedSql, inPlace, strictSql } from "../../../sql/checked-columns.ts";
import { inRanges, type Relation, structOf } from "../../../sql/text.ts";
import type { Step } from "../../step.ts";
import { isCheapToRepeat } from "../analysis/costs.ts";
import { hasPendingChecks } from "../analysis/fallible-steps.ts";
import { placeOf } from "../place.ts";
import type { Checking } from "./evaluation.ts";
import { noteRejects } from "./rejects.ts";
import { removeUncaught } from "./uncaught-failures.ts";

/** Keeps those of `source`'s rows that are at some times. See `filtered`. */
export function duringChecked(source: Step, rows: Relation, times: Ranges): Relation {
  return filtered(source, rows, inRanges("_time", times));
}

/**
 * Filters `source`'s rows. If they have values yet to be checked, DuckDB is kept from pushing the filter down past the
 * checks, or a bad value in a row that is filtered out would go unnoticed.
 */
export function filtered(source: Step, rows: Relation, condition: string): Relation {
  return `(FROM ${rows} WHERE ${hasPendingChecks(source) ? inPlace(condition) : condition})`;
}

/** The columns that a step computes for each row, any of which may fail on a bad value. */
export interface Computation {
  readonly step: Step;
  readonly columns: readonly ComputedColumn[];
  /** The input's columns that a reject shows. */
  readonly record: Schema;
  readonly carried: Carried;
}

/**
 * Computes a step's columns. At first a bad value fails the whole statement. `withFallbacks` then turns on
 * `guardsValues` and runs this again, and the rows that have one become rejects.
 */
export async function checkedRows(checking: Checking, computation: Computation, input: Relation): Promise<Relation> {
  const { step, columns, carried } = computation;
  const { sql } = checking.task;
  if (!checking.fallbacks.guardsValues || !columns.some(({ check }) => check))
    return strictSql(columns, input, carried);
  const source = isCheapToRepeat(step) ? input : (await sql.table(input)).name;
  try {
    return await withoutBadRows(checking, computation, source);
  } catch (error) {
    if (!isKind(error, "invalid") || !columns.some(({ check }) => check?.hasTemplate)) throw error;
  }
  // A `sql` template failed in a way that DuckDB's `try` doesn't catch, so those rows must be searched for.
  const table = await sql.table(source);
  const rest = await removeUncaught(sql, table, columns);
  for (const failed of rest.failed) reject(checking, computation, failed);
  return withoutBadRows(checking, { ...computation, columns: rest.columns }, table.name);
}

async function withoutBadRows(checking: Checking, computation: Computation, source: Relation): Promise<Relation> {
  const { good, bad } = guardedSql(computation.columns, source, computation.carried);
  const failed = await checking.task.sql.table(bad);
  if (failed.rows > 0) reject(checking, computation, failed.name);
  return good;
}

function reject(checking: Checking, { step, record, carried }: Computation, failed: Relation): void {
  // An aggregate with no window and no key has one row, and nothing to tell it by.
  const shown = Object.keys(record).length > 0 ? structOf(record) : "NULL";
  noteRejects(checking, placeOf(step), record, `(SELECT *, ${shown} AS _record FROM ${failed})`, carried);
}
