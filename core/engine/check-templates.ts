import { invalid, isKind } from "../base/errors.ts";
import type { DataType, Schema } from "../base/schema/data-type.ts";
import type { JobSpec } from "../builder/job.ts";
import { expressionsOf } from "../operators/common/analysis/fallible-steps.ts";
import { inputsOf, stepsOf } from "../operators/common/analysis/tree.ts";
import { placeOf } from "../operators/common/place.ts";
import { conditionStepOf, hasCondition } from "../operators/join/condition.ts";
import type { Step } from "../operators/step.ts";
import type { ExprNode } from "../plan/expressions/expr-node.ts";
import { exprText } from "../plan/expressions/expr-text.ts";
import type { Database } from "../sql/database.ts";
import { BadValueError, unknownZoneIn } from "../sql/explain-error.ts";
import { exprSql } from "../sql/expr-sql.ts";
import type { Session } from "../sql/session.ts";
import { ident, sqlType } from "../sql/text.ts";

/** Refuses a `sql` template or a pattern that no record could get through, before any record is read. */
export async function checkTemplates(
  database: Pick<Database, "connect">,
  jobs: readonly Pick<JobSpec, "name" | "declared">[],
): Promise<void> {
  const toCheck = jobs.flatMap(({ name, declared }) =>
    stepsOf(declared).flatMap((step) =>
      expressionsOf(step)
        .flatMap(templatesAndPatternsIn)
        .map((expr) => ({ name, step, expr })),
    ),
  );
  if (toCheck.length === 0) return;
  const sql = await database.connect();
  try {
    for (const { name, step, expr } of toCheck) {
      const mistake = await mistakeIn(sql, expr, columnsReadBy(step));
      if (mistake === undefined) continue;
      throw invalid(
        `Job "${name}": ${placeOf(step).label}: ${exprText(expr)} is wrong. ${mistake}`,
        expr.kind === "sql"
          ? "Correct the sql template: it is one DuckDB expression over one row, with its columns interpolated."
          : "Correct the pattern, which has RE2's syntax.",
      );
    }
  } finally {
    sql.close();
  }
}

/** The columns that a step's expressions can name. */
function columnsReadBy(step: Step): Schema {
  if ((step.kind === "join" || step.kind === "lookup") && hasCondition(step)) return conditionStepOf(step).columns;
  return inputsOf(step)[0]?.columns ?? {};
}

/** The `sql` templates and patterns in an expression, innermost first. Only DuckDB can say whether they are valid. */
function templatesAndPatternsIn(expr: ExprNode): ExprNode[] {
  if (expr.kind === "column" || expr.kind === "literal") return [];
  const isTemplateOrPattern = expr.kind === "sql" || expr.operator === "matches";
  return [...expr.args.flatMap(templatesAndPatternsIn), ...(isTemplateOrPattern ? [expr] : [])];
}

/**
 * Tries an expression on one made-up row, and says what is wrong with it. A failure that depends on the row's values
 * doesn't count.
 */
async function mistakeIn(sql: Session, expr: ExprNode, columns: Schema): Promise<string | undefined> {
  const values = Object.entries(columns).map(([name, type]) => `${sampleOf(type)} AS ${ident(name)}`);
  const { name } = await sql.table(`(SELECT ${[...values, "0::BIGINT AS _time", "'' AS _id"]})`);
  // Selecting `_time` too makes DuckDB refuse a template that has an aggregate function.
  const statement = `SELECT ${exprSql(expr)}, _time FROM ${name}`;
  let isPlanned = false;
  try {
    await sql.run(`${statement} LIMIT 0`);
    isPlanned = true;
    await sql.run(statement);
    return undefined;
  } catch (error) {
    if (isKind(error, "unavailable") || !(error instanceof Error && "problem" in error)) throw error;
    const problem = String(error.problem);
    if (problem.includes('"_time" must appear in the GROUP BY')) return "It has an aggregate function.";
    const zone = error instanceof BadValueError ? unknownZoneIn(error) : undefined;
    const failsForEveryRow =
      problem.includes("Unimplemented type for cast") || (zone && exprText(expr).includes(`'${zone}'`));
    return !isPlanned || failsForEveryRow ? problem : undefined;
  }
}

function sampleOf(type: DataType): string {
  if (type.kind === "timestamp") return "make_timestamptz(0)";
  if (type.kind === "list") return `[${sampleOf(type.item)}]`;
  if (type.kind !== "struct") return `'0'::${sqlType(type)}`;
  return `struct_pack(${Object.entries(type.fields).map(([name, field]) => `${ident(name)} := ${sampleOf(field)}`)})`;
}
