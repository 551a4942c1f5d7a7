import type { DuckDBValue } from "@duckdb/node-api";
import { ContinuumError } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { Relation } from "../../sql/text.ts";
import type { SqlTask } from "../../storage/tasks/task.ts";
import { formatSize } from "./budget.ts";

/** A reply that has no pages would be larger than a page may be. */
export class ReplyTooLargeError extends ContinuumError {
  constructor() {
    super("invalid", {
      problem: `The reply would be over ${formatSize(limits.pageBytesMax)}, which is the limit.`,
      remedy: 'Ask for a shorter range or a lower "limit", or use the command line, which gives any size.',
    });
  }
}

/** A relation's rows, in its order. Under a budget, they are refused before they are loaded if no reply could hold them. */
export async function replyRows({ budget, sql }: SqlTask, rows: Relation): Promise<DuckDBValue[][]> {
  if (!budget) return sql.rows(`FROM ${rows}`);
  const { name } = await sql.table(rows);
  const [[bytes = 0] = []] = await sql.numbers(`SELECT sum(strlen(_row::VARCHAR)) FROM ${name} _row`);
  if (bytes > limits.pageBytesMax) throw new ReplyTooLargeError();
  return sql.rows(`FROM ${name}`);
}
