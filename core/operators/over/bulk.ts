import type { Ranges } from "../../base/time/ranges.ts";
import { rowMarks } from "../../sql/changes.ts";
import { exprSql } from "../../sql/expr-sql.ts";
import { ident, micros, partitionBy, type Relation } from "../../sql/text.ts";
import { duringChecked } from "../common/evaluation/checked-rows.ts";
import type { Evaluation } from "../common/evaluation/evaluation.ts";
import { passedColumns } from "./columns.ts";
import { isRunning, type OverStep } from "./step.ts";
import { sweep } from "./sweep.ts";
import { windowFunctionOf } from "./window-functions.ts";

/** The step's rows at some times, from all of the input in their frames. Sums are still of a wider type than their columns. */
export async function overRows(
  { task, fallbacks }: Evaluation,
  step: OverStep,
  input: Relation,
  times: Ranges,
): Promise<Relation> {
  const aggregates = Object.entries(step.aggregates).map(([name, node]) => ({
    name,
    node,
    sql: windowFunctionOf(node, "_frame", fallbacks),
  }));
  const swept = aggregates.filter(({ sql }) => sql === undefined).map(({ node }) => node);
  const numbered = numberedRows(step, input);
  const rows = swept.length > 0 ? await sweep(task, step, swept, numbered, times) : numbered;

  const values = [
    ...passedColumns(step).map(ident),
    ...aggregates.map(({ name, node, sql }) => `${sql ?? `_swept${swept.indexOf(node)}`} AS ${ident(name)}`),
    ...Object.entries(step.previous).map(([name, arg]) => `${previousSql(step, exprSql(arg))} AS ${ident(name)}`),
  ];
  const framed = `(SELECT ${[...values, ...rowMarks]} FROM ${rows} WINDOW _frame AS (${frameSql(step)}))`;
  return duringChecked(step.input, framed, times);
}

/**
 * Gives each row its number within its key as `_row`, and the count of the rows before it in its frame as `_earlier`. SQL's
 * own RANGE frame won't do, since it also takes the later rows that have the same time.
 */
function numberedRows(step: OverStep, input: Relation): Relation {
  const byTime = `${partitionBy(step.keys)} ORDER BY _time`;
  const tooOld = isRunning(step)
    ? "0"
    : `count(*) OVER (${byTime} RANGE BETWEEN UNBOUNDED PRECEDING AND ${micros(step.withinMs)} PRECEDING)`;
  return `(SELECT *, _row - 1 - _too_old AS _earlier
    FROM (SELECT *, row_number() OVER (${byTime}, _id) AS _row, ${tooOld} AS _too_old FROM ${input}))`;
}

/** A running frame doesn't read the rows' numbers, so DuckDB can often leave out the sort that finds them. */
function frameSql(step: OverStep): string {
  const [order, start] = isRunning(step) ? ["_time, _id", "UNBOUNDED"] : ["_row", "_earlier"];
  return `${partitionBy(step.keys)} ORDER BY ${order} ROWS BETWEEN ${start} PRECEDING AND CURRENT ROW`;
}

/** `lag` takes no notice of where a frame starts. */
function previousSql(step: OverStep, value: string): string {
  const before = `lag(${value}) OVER _frame`;
  return isRunning(step) ? before : `CASE WHEN _earlier > 0 THEN ${before} END`;
}
