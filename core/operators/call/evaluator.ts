import type { DuckDBValue } from "@duckdb/node-api";
import { liveValuesWriter, userRowReader } from "../../base/live/user-values.ts";
import type { SignedRow, Value } from "../../base/live/values.ts";
import { sortableText } from "../../base/live/values.ts";
import { rowReader, toDuckStruct } from "../../base/schema/values.ts";
import { rowMarks } from "../../sql/changes.ts";
import { names, type Relation, sortable, sqlType, structOf } from "../../sql/text.ts";
import type { Evaluation } from "../common/evaluation/evaluation.ts";
import { noteRejects } from "../common/evaluation/rejects.ts";
import { checkPushSize } from "../common/live/live-operator.ts";
import type { Thrown } from "../common/live/through-sql.ts";
import { rejectThrown } from "../common/live/through-sql.ts";
import type { Evaluator } from "../operator.ts";
import { callEach, placeOfCall } from "./calling.ts";
import type { CallStep } from "./step.ts";

export const callEvaluator: Evaluator<CallStep> = {
  async rows(step, { evaluation, times, inputRows }) {
    return runCall(evaluation, step, await inputRows(step.input, times));
  },

  live(step, { plan }) {
    const read = userRowReader(step.input.columns);
    const convert = liveValuesWriter(step.columns);
    return {
      retracts: false,
      async push([rows = []], push) {
        const outcomes = await callEach(
          step,
          rows.map(({ values }) => read(values)),
          convert,
        );
        const changes: SignedRow[] = [];
        const thrown: Thrown[] = [];
        for (const [at, row] of rows.entries()) {
          const outcome = outcomes[at] ?? [];
          if ("thrown" in outcome) thrown.push([row, outcome.thrown]);
          else for (const [index, given] of outcome.entries()) changes.push(outputOf(step, row, given, index));
          checkPushSize(changes.length);
        }
        await rejectThrown(step, placeOfCall(plan, step), thrown, push);
        return changes;
      },
    };
  },
};

function outputOf({ call }: CallStep, row: SignedRow, given: readonly Value[] | true, index: number): SignedRow {
  if (given === true) return row;
  const id = call.mode === "flatMap" ? `${row.id}.${sortableText(index)}` : row.id;
  return { values: given, time: row.time, id, sign: row.sign };
}

/**
 * Runs a plain TypeScript step between two SQL stages. Only the user's columns cross into JavaScript; time and
 * id are joined back on by row number.
 */
async function runCall(evaluation: Evaluation, step: CallStep, input: Relation): Promise<Relation> {
  const { sql } = evaluation.task;
  const { mode } = step.call;
  const table = await sql.table(input);
  const given = mode === "filter" ? "BOOLEAN" : sqlType({ kind: "struct", fields: step.columns, nullable: true });
  const output = await sql.create(["_row BIGINT", "_index INTEGER", "_thrown VARCHAR", `_given ${given}`]);
  const read = rowReader(step.input.columns);
  const convert = (given: unknown): DuckDBValue => toDuckStruct(given, step.columns);
  let row = 0n;
  let threw = false;
  for await (const page of sql.pages(table, names(step.input.columns))) {
    const results: DuckDBValue[][] = [];
    for (const outcome of await callEach(step, page.map(read), convert)) {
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
    noteRejects(evaluation, placeOfCall(evaluation.job.plan, step), step.input.columns, failed, rowMarks);
  }
  const values =
    mode === "filter" ? names(step.columns) : names(step.columns).map((name) => `_given.${name} AS ${name}`);
  const marks = rowMarks.map((mark) =>
    mark === "_id" && mode === "flatMap" ? `_id || '.' || ${sortable("_index")} AS _id` : mark,
  );
  return `(SELECT ${[...values, ...marks]} FROM ${called} WHERE _thrown IS NULL)`;
}
