import { ContinuumError, NotFoundError } from "../../core/base/errors.ts";
import { LoopError } from "../../core/federation/replies.ts";
import { OverBudgetError } from "../../core/serving/budget/budget.ts";
import { ReplyTooLargeError } from "../../core/serving/budget/reply-size.ts";
import { IncompleteError } from "../../core/serving/reports/query.ts";
import { SqlError } from "../../core/serving/sql/statement.ts";

/** An error that has an HTTP status of its own. */
export class Refusal extends ContinuumError {
  readonly status: number;

  constructor(status: number, problem: string, remedy: string) {
    super(status >= 500 ? "unavailable" : "invalid", { problem, remedy });
    this.status = status;
  }
}

export interface ErrorReply {
  readonly status: number;
  readonly error: Pick<ContinuumError, "kind" | "problem" | "remedy"> &
    Partial<Pick<IncompleteError, "ranges"> & Pick<SqlError, "place">>;
}

/** What a client is told. The details of an error that we didn't foresee stay in the log. */
export function errorReply(thrown: unknown): ErrorReply {
  if (thrown instanceof ContinuumError) {
    const { kind, problem, remedy } = thrown;
    const error = { kind, problem, remedy };
    if (thrown instanceof Refusal) return { status: thrown.status, error };
    if (thrown instanceof OverBudgetError || thrown instanceof ReplyTooLargeError) return { status: 422, error };
    if (thrown instanceof LoopError) return { status: 508, error };
    if (thrown instanceof NotFoundError) return { status: 404, error };
    if (thrown instanceof IncompleteError) return { status: 409, error: { ...error, ranges: thrown.ranges } };
    if (thrown instanceof SqlError) return { status: 400, error: { ...error, place: thrown.place } };
    return { status: { invalid: 400, conflict: 409, unavailable: 503, damaged: 500, bug: 500 }[kind], error };
  }
  const { statusCode = 500, message = "" } = (thrown ?? {}) as { statusCode?: number; message?: string };
  if (statusCode >= 500)
    return { status: 500, error: { kind: "bug", problem: "The request failed.", remedy: "See the server's log." } };
  const remedy = "Send a body as application/json, of at most 64 KiB. /openapi.json describes each route.";
  return { status: statusCode, error: { kind: "invalid", problem: `${message}.`, remedy } };
}
