import { isKind } from "../../../base/errors.ts";
import type { Schema } from "../../../base/schema/data-type.ts";
import type { Ranges } from "../../../base/time/ranges.ts";
import { canFail, hasPendingChecks, isFallible } from "../../../plan/expressions/fallible.ts";
import type { Carried } from "../../../sql/changes.ts";
import { type ComputedColumn, guardedSql, inPlace, strictSql } from "../../../sql/checked-columns.ts";
import { exprSql } from "../../../sql/expr-sql.ts";
import { aggregateColumns, expressionColumn } from "../../../sql/expression-columns.ts";
import { ident, inRanges, type Relation, structOf } from "../../../sql/text.ts";
import { isCheapToRepeat } from "../../join/partners.ts";
import { type AggregateStep, placeOf, type SelectStep, type Step, type WhereStep } from "../../step.ts";
import type { Checking } from "./evaluation.ts";
import { noteRejects } from "./rejects.ts";
import { removeUncaught } from "./uncaught-failures.ts";

/** The rows of a `where` or a `select`. A record that one of its expressions can't take is a reject. */
export async function rowStepRows(
  checking: Checking,
  step: WhereStep | SelectStep,
  input: Relation,
  carried: Carried,
): Promise<Relation> {
  const record = step.input.columns;
  if (step.kind === "select") {
    const columns = Object.entries(step.values).map(([name, value]) => expressionColumn(name, value, `"${name}"`));
    return checkedRows(checking, { step, columns, record, carried }, input);
  }
  if (!canFail(step.condition)) return filtered(step.input, input, exprSql(step.condition));
  const kept = Object.keys(record).map((name) => ({ name, sql: ident(name) }));
  const columns = [...kept, expressionColumn("_passes", step.condition, "The condition")];
  const tested = await checkedRows(checking, { step, columns, record, carried }, input);
  return `(SELECT * EXCLUDE (_passes) FROM ${tested} WHERE ${inPlace("_passes")})`;
}

/** An aggregate's rows with their own types. One whose result doesn't fit is a reject, with its window and group. */
export async function fittedRows(
  checking: Checking,
  step: AggregateStep,
  rows: Relation,
  carried: Carried,
): Promise<Relation> {
  if (!isFallible(step)) return rows;
  const group = Object.entries(step.columns).filter(([name]) => !Object.hasOwn(step.aggregates, name));
  const record = Object.fromEntries(group);
  return checkedRows(checking, { step, columns: aggregateColumns(step), record, carried }, rows);
}

/** Keeps the rows at some times, without letting that spare any of `source`'s rows their checks. */
export function duringChecked(source: Step, rows: Relation, times: Ranges): Relation {
  return filtered(source, rows, inRanges("_time", times));
}

function filtered(source: Step, rows: Relation, condition: string): Relation {
  return `(FROM ${rows} WHERE ${hasPendingChecks(source) ? inPlace(condition) : condition})`;
}

/** Has all of a step's rows checked now. A join reads only those that it needs, and none if its other side is empty. */
export async function checkedNow(checking: Checking, step: Step, rows: Relation): Promise<Relation> {
  const { task, rejects, precautions } = checking;
  if (!rejects || precautions.guardsValues || !hasPendingChecks(step)) return rows;
  if (!isCheapToRepeat(step)) return (await task.sql.table(rows)).name;
  await task.sql.run(`SELECT count(*) FROM ${rows}`);
  return rows;
}

interface Computation {
  readonly step: Step;
  readonly columns: readonly ComputedColumn[];
  /** The input's columns that a reject shows. */
  readonly record: Schema;
  readonly carried: Carried;
}

/** At first a bad value fails the whole statement. `withPrecautions` then comes back here to have it set aside. */
async function checkedRows(checking: Checking, computation: Computation, input: Relation): Promise<Relation> {
  const { step, columns, carried } = computation;
  const { sql } = checking.task;
  if (!checking.precautions.guardsValues || !columns.some(({ check }) => check))
    return strictSql(columns, input, carried);
  const source = isCheapToRepeat(step) ? input : (await sql.table(input)).name;
  try {
    return await withoutBadRows(checking, computation, source);
  } catch (error) {
    if (!isKind(error, "invalid") || !columns.some(({ check }) => check?.hasTemplate)) throw error;
  }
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
