import { setImmediate } from "node:timers/promises";
import type { DuckDBValue } from "@duckdb/node-api";
import { invalid, messageOf } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { arrowRows, arrowTable } from "../../base/schema/arrow.ts";
import { mapValues } from "../../base/schema/data-type.ts";
import { type Row, rowReader, toDuckStruct } from "../../base/schema/values.ts";
import type { Carried } from "../../sql/changes.ts";
import { names, type Relation, sortable, sqlType, structOf } from "../../sql/text.ts";
import { stepsOf } from "../common/analysis/tree.ts";
import type { Evaluation } from "../common/evaluation/evaluation.ts";
import { noteRejects, refuseAsync } from "../common/evaluation/rejects.ts";
import { rowByRowEvaluator } from "../common/evaluation/row-by-row.ts";
import type { Place } from "../common/place.ts";
import type { Step } from "../step.ts";
import type { Call, CallStep } from "./step.ts";

export const callEvaluator = rowByRowEvaluator<CallStep>(runCall);

/** The rows that one call gave, as DuckDB's values, or what it threw. */
type Outcome = readonly DuckDBValue[] | { readonly thrown: string };

/**
 * Runs a plain TypeScript step between two SQL stages. Only the user's columns cross into JavaScript; time,
 * id and sign are joined back on by row number.
 */
async function runCall(evaluation: Evaluation, step: CallStep, input: Relation, carried: Carried): Promise<Relation> {
  const { sql } = evaluation.task;
  const { mode } = step.call;
  const table = await sql.table(input);
  const given = mode === "filter" ? "BOOLEAN" : sqlType({ kind: "struct", fields: step.columns, nullable: true });
  const output = await sql.create(["_row BIGINT", "_index INTEGER", "_thrown VARCHAR", `_given ${given}`]);
  const read = rowReader(step.input.columns);
  let row = 0n;
  let threw = false;
  for await (const page of sql.pages(table, names(step.input.columns))) {
    const results: DuckDBValue[][] = [];
    for (const outcome of await callEach(step, page.map(read))) {
      threw ||= "thrown" in outcome;
      if ("thrown" in outcome) results.push([row, 0, outcome.thrown, null]);
      else for (const [index, value] of outcome.entries()) results.push([row, index, null, value]);
      row++;
    }
    await sql.append(output, results);
  }
  const called = `(FROM ${table.name} JOIN ${output} ON ${table.name}.${await sql.rowNumber(table)} = _row)`;
  if (threw) {
    const failed = `(SELECT *, ${structOf(step.input.columns)} AS _record FROM ${called})`;
    noteRejects(evaluation, placeOfCall(evaluation.job.plan, step), step.input.columns, failed, carried);
  }
  const values =
    mode === "filter" ? names(step.columns) : names(step.columns).map((name) => `_given.${name} AS ${name}`);
  const marks = carried.map((mark) =>
    mark === "_id" && mode === "flatMap" ? `_id || '.' || ${sortable("_index")} AS _id` : mark,
  );
  return `(SELECT ${[...values, ...marks]} FROM ${called} WHERE _thrown IS NULL)`;
}

/** A call's rejects are listed under its method and its number among the plan's calls, such as "map 2". */
function placeOfCall(plan: Step, { call }: CallStep): Place {
  const callSteps = stepsOf(plan).filter((step) => step.kind === "call");
  // A shard has a copy of the step, so the step is found by its call.
  const number = callSteps.findIndex((step) => step.call === call) + 1;
  const label = `${call.mode === "fold" ? "aggregate" : call.mode} ${number}`;
  return { label, id: label };
}

/** Runs the step's function over a page of rows, and gives an outcome for each. */
async function callEach(step: CallStep, rows: readonly Row[]): Promise<Outcome[]> {
  const { call, columns } = step;
  const convert = (given: unknown): DuckDBValue => toDuckStruct(given, columns);
  const each = async (fn: (row: Row) => unknown, finish: (given: unknown) => DuckDBValue[]): Promise<Outcome[]> => {
    const outcomes: Outcome[] = [];
    for (const row of rows) {
      outcomes.push(callOnce(call.mode, fn, row, finish));
      if (outcomes.length % limits.callsPerTurn === 0) await setImmediate();
    }
    return outcomes;
  };
  switch (call.mode) {
    case "filter":
      return each(call.fn, (kept) => (kept ? [true] : []));
    case "map":
      return each(call.fn, (given) => [convert(given)]);
    case "flatMap":
      return each(call.fn, (given) => [...(given as Iterable<unknown>)].map(convert));
    case "fold": {
      const folded = (row: Row): Row =>
        mapValues(call.folds, (fold, name) =>
          fold.finish((row[name] as unknown[]).reduce((state, value) => fold.add(state, value), fold.start())),
        );
      return each(
        (row) => ({ ...row, ...folded(row) }),
        (given) => [convert(given)],
      );
    }
    case "mapBatches":
      return callBatch(step, call.fn, rows);
  }
}

/** `finish` converts what the function returned. If either of them throws, the row becomes a reject. */
function callOnce(
  mode: Call["mode"],
  fn: (row: Row) => unknown,
  row: Row,
  finish: (given: unknown) => DuckDBValue[],
): Outcome {
  let given: unknown;
  try {
    given = fn(row);
    if (!(given instanceof Promise)) return finish(given);
  } catch (error) {
    return { thrown: messageOf(error) };
  }
  throw refuseAsync(given, mode);
}

/** A batch that fails is halved until the rows at fault stand alone, so batching never changes the result. */
async function callBatch(
  step: CallStep,
  fn: Extract<CallStep["call"], { mode: "mapBatches" }>["fn"],
  rows: readonly Row[],
): Promise<Outcome[]> {
  let given: Row[];
  try {
    given = arrowRows(await fn(await arrowTable(step.input.columns, rows)), step.columns);
    if (given.length === rows.length) return given.map((row) => [toDuckStruct(row, step.columns)]);
  } catch (error) {
    if (rows.length === 1) return [{ thrown: messageOf(error) }];
    const half = Math.floor(rows.length / 2);
    return [...(await callBatch(step, fn, rows.slice(0, half))), ...(await callBatch(step, fn, rows.slice(half)))];
  }
  throw invalid(
    `mapBatches was given ${rows.length} rows and returned ${given.length}.`,
    "Return one row for each, in order, and filter afterwards.",
  );
}
