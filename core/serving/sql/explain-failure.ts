import type { Budget } from "../../base/budget.ts";
import type { ContinuumError } from "../../base/errors.ts";
import { explain } from "../../sql/explain-error.ts";
import { patternOf } from "../../sql/text.ts";
import { exhausted, resourceUsedUp } from "../budget/budget.ts";
import { oneSelectRemedy, spelling, type TableName } from "./check-statement.ts";
import { valueAt } from "./json-tree.ts";
import { SqlError, type Statement } from "./statement.ts";

/** DuckDB's message can quote a value of any size. */
const messageLengthMax = 500;

/** The error for a query that `json_serialize_sql` has refused. */
export function explainSyntax(statement: Statement, failure: unknown, tables: readonly TableName[]): SqlError {
  if (String(valueAt(failure, "error_message")).includes("max_expression_depth")) return nestedTooDeeply();
  if (valueAt(failure, "error_type") !== "parser") {
    const remedy = /\bpivot/i.test(statement.sql)
      ? "Give PIVOT its values, as in ON region IN ('north')."
      : oneSelectRemedy;
    return statement.error("The query is not a single SELECT.", remedy, undefined);
  }
  const bare = tables.find(({ name }) => spelling(name) !== name && isUnquoted(name, statement.sql));
  const remedy = bare
    ? `Write the name in double quotes: ${spelling(bare.name)}.`
    : "It is DuckDB's SQL. Put text in single quotes, and a name that is a keyword in double quotes.";
  return statement.error(sentence(valueAt(failure, "error_message")), remedy, Number(valueAt(failure, "position")));
}

export function nestedTooDeeply(): SqlError {
  return new SqlError(
    "The query is nested too deeply.",
    "Use IN in place of a long chain of OR, or divide it with CTEs.",
  );
}

function isUnquoted(name: string, sql: string): boolean {
  return sql.replaceAll(spelling(name), "").includes(name);
}

/** The error for a query that DuckDB couldn't bind or run. The user's text began at byte `indent`. */
export function explainFailure(
  statement: Statement,
  json: string,
  indent: number,
  { folder, budget }: { readonly folder: string; readonly budget: Budget | undefined },
): ContinuumError {
  const failure = parseFailure(json);
  const type = String(valueAt(failure, "exception_type"));
  const message = String(valueAt(failure, "exception_message"))
    .replaceAll(folder, "(scratch)")
    .replaceAll(patternOf(folder), "(scratch)");
  if (message.includes("max_expression_depth")) return nestedTooDeeply();
  if (["Out of Memory", "IO", "INTERNAL", "FATAL"].includes(type)) {
    const plain = `${type} Error: ${message}`;
    const resource = resourceUsedUp(plain);
    if (budget && resource) return exhausted(budget, resource);
    if (resource !== "memory") return explain(new Error(plain));
    // It had all of the sandbox's memory, so another try would end the same way.
    const remedy = 'Have it hold less at once, such as in lists, or raise "memory" in the config, or lower "threads".';
    return statement.error(`The query ran out of memory: ${sentence(message)}`, remedy, undefined);
  }
  const position = Number(valueAt(failure, "position")) - indent;
  // Outside the user's text, the only casts that can fail are those that store the answer.
  if (type === "Conversion" && position < 0)
    return statement.error(sentence(message.replace(/ when casting from .*/, "")), "Cast it to VARCHAR.", undefined);
  return statement.error(sentence(message), remedyFor(type, message, failure), position);
}

function parseFailure(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    const [, type = "INTERNAL", message = json] = /^([\w ]+) Error: (.*)/.exec(json) ?? [];
    return { exception_type: type, exception_message: message };
  }
}

function remedyFor(type: string, message: string, failure: unknown): string {
  const describe = "DESCRIBE and a name lists its columns and their types.";
  const candidates = valueAt(failure, "candidates");
  if (valueAt(failure, "error_subtype") === "COLUMN_NOT_FOUND" && candidates)
    return `The nearest are: ${String(candidates).replaceAll(",", ", ")}. Text goes in single quotes. ${describe}`;
  if (message.startsWith("Unimplemented type for cast"))
    return "Cast it by way of another type. For the time of day, write at::timestamp::time.";
  if (type === "Conversion" && /^invalid (date|timestamp) field/.test(message))
    return "Write it as '2026-03-01' or '2026-03-01 10:30', or read other spellings with strptime.";
  if (type === "Conversion") return "Use try_cast, which gives null for such a value, or filter the value out.";
  if (type === "Out of Range") return "Cast to a wider type first, such as HUGEINT or DOUBLE.";
  return type === "Binder" ? describe : "Change the query, or filter out the value that it fails on.";
}

/** The first line of one of DuckDB's messages. The others list candidates. */
function sentence(message: unknown): string {
  const [line = ""] = String(message).slice(0, messageLengthMax).split("\n");
  return `${line.replace(/[.!:]$/, "")}.`;
}
