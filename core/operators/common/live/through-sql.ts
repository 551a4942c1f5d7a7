import type { SignedRow, Value } from "../../../base/live/values.ts";
import type { Schema } from "../../../base/schema/data-type.ts";
import type { ExprNode } from "../../../plan/expressions/expr-node.ts";
import { plain } from "../../../plan/expressions/expr-node.ts";
import { changeMarks } from "../../../sql/changes.ts";
import { liveExpr } from "../../../sql/expr-live.ts";
import { needsSql } from "../../../sql/expressions/forms.ts";
import { readSignedRows } from "../../../sql/live-rows.ts";
import type { Relation } from "../../../sql/text.ts";
import { unionAll } from "../../../sql/text.ts";
import { encodeRows, writePages } from "../../../storage/parquet/row-pages.ts";
import type { SqlTask } from "../../../storage/tasks/task.ts";
import type { Step } from "../../step.ts";
import type { Checking } from "../evaluation/evaluation.ts";
import { withFallbacks } from "../evaluation/fallbacks.ts";
import { noteRejects, rejectColumns } from "../evaluation/rejects.ts";
import type { Place } from "../place.ts";
import type { UnaryStep } from "../step-shapes.ts";
import type { Push } from "./live-operator.ts";

/** Some rows that are to go through a step's own SQL. */
export interface SqlDetour {
  /** Whose rejects they are, if any has a bad value. */
  readonly step: Step;
  readonly input: Schema;
  readonly output: Schema;
  /** It must pass on `changeMarks`. Undefined if it only notes rejects. */
  transform(checking: Checking, rows: Relation): Promise<Relation | undefined>;
}

/**
 * Computes rows in DuckDB, with one statement. The live path does this for whatever it isn't sure of, and for every
 * reject, so that each rule and each reason is written only once.
 */
export function throughSql(detour: SqlDetour, rows: readonly SignedRow[], push: Push): Promise<SignedRow[]> {
  return push.bulk.compute((checking) => {
    const { sql } = checking.task;
    const input = relationOfRows(checking.task, detour.input, rows);
    return withFallbacks(checking, async () => {
      const rejects: Relation[] = [];
      const output = await detour.transform({ ...checking, rejects }, input);
      const computed = output === undefined ? [] : await readSignedRows(sql, detour.output, output);
      if (rejects.length > 0)
        push.noteRejects(detour.step, await readSignedRows(sql, rejectColumns, unionAll(rejects)));
      return computed;
    });
  });
}

/** Hands signed rows to DuckDB, in a scratch file. */
export function relationOfRows(task: SqlTask, columns: Schema, rows: readonly SignedRow[]): Relation {
  const pages = writePages(task.newPath(), columns, [{ bytes: encodeRows(columns, rows), order: 0 }]);
  return `(SELECT * EXCLUDE (_order) FROM ${pages})`;
}

/**
 * Computes each row with `live`, which gives undefined to drop one. The rows that it isn't sure of, or all of them if the
 * step has no live form, are given to `inSql` together.
 */
export async function liveOrSql<Output>(
  rows: readonly SignedRow[],
  live: ((row: SignedRow) => Output | undefined) | undefined,
  inSql: (rows: readonly SignedRow[]) => Promise<Output[]>,
): Promise<Output[]> {
  if (!live) return rows.length > 0 ? inSql(rows) : [];
  const computed: Output[] = [];
  const doubtful: SignedRow[] = [];
  for (const row of rows) {
    try {
      const output = live(row);
      if (output !== undefined) computed.push(output);
    } catch (error) {
      if (error !== needsSql) throw error;
      doubtful.push(row);
    }
  }
  return doubtful.length > 0 ? computed.concat(await inSql(doubtful)) : computed;
}

/** The live form of several expressions, or undefined if one of them has none. */
export function liveValues(
  exprs: readonly ExprNode[],
  columns: Schema,
): ((values: readonly Value[]) => Value[]) | undefined {
  const compiled = exprs.flatMap((expr) => liveExpr(expr, columns) ?? []);
  return compiled.length === exprs.length ? (values) => compiled.map((compute) => compute(values)) : undefined;
}

/** A row for which a user's function threw, and the message. */
export type Thrown = readonly [row: SignedRow, message: string];

/** Makes a reject of each of a step's input rows for which its function threw. */
export async function rejectThrown(
  step: Step & UnaryStep,
  at: Place,
  thrown: readonly Thrown[],
  push: Push,
  record = step.input.columns,
): Promise<void> {
  if (thrown.length === 0) return;
  const input: Schema = { _record: { kind: "struct", fields: record, nullable: false }, _thrown: plain("string") };
  const rows = thrown.map(([row, message]) => ({ ...row, values: [row.values, message] }));
  const transform = async (checking: Checking, failed: Relation): Promise<undefined> => {
    noteRejects(checking, at, record, failed, changeMarks);
  };
  await throughSql({ step, input, output: {}, transform }, rows, push);
}
