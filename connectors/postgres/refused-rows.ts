import { ContinuumError, messageOf } from "../../core/base/errors.ts";
import type { Change } from "../../core/ports/sink.ts";
import { codeOf } from "../folder/disk-error.ts";
import type { Query } from "./postgres-pool.ts";
import type { SinkTable } from "./prepare-table.ts";

/** Changes that fail together are tried again in this many parts, so that even if all are refused each costs about one try. */
const parts = 16;

const sequenceExhausted = "2200H";
const notNullViolation = "23502";
/** Text that the database's encoding can't hold. */
const badText = ["22021", "22P05"];

/** Applies changes, and leaves out those that PostgreSQL refuses for their values. Any other error is thrown. */
export async function applyAllButRefused<R>(
  query: Query,
  table: SinkTable,
  changes: readonly Change<R>[],
  apply: (changes: readonly Change<R>[]) => Promise<void>,
  refuse: (change: Change<R>, reason: string) => void,
): Promise<void> {
  /** Gives the server's error if it refuses some value. The savepoint is left at what has been applied. */
  const attempt = async (some: readonly Change<R>[]): Promise<unknown> => {
    try {
      await apply(some);
    } catch (error) {
      if (!(error instanceof ContinuumError && isAboutValues(error.cause, table))) throw error;
      await query("ROLLBACK TO changes");
      return error.cause;
    }
    await query("RELEASE changes; SAVEPOINT changes");
    return undefined;
  };

  const narrowDown = async (failed: readonly Change<R>[], error: unknown): Promise<void> => {
    const [first] = failed;
    if (first && failed.length === 1) {
      // No row can have an id that the database can't hold, so there is none to delete.
      if (first.kind === "delete" && badText.includes(codeOf(error))) return;
      return refuse(first, reasonOf(error));
    }
    const size = Math.ceil(failed.length / parts);
    for (let from = 0; from < failed.length; from += size) {
      const part = failed.slice(from, from + size);
      const partError = await attempt(part);
      if (partError) await narrowDown(part, partError);
    }
  };

  const error = await attempt(changes);
  if (!error) return;
  // A statement that fails with no rows, as under a broken trigger, is the fault of no row.
  await apply([]);
  await narrowDown(changes, error);
}

/** It must come before the first changes, and after whatever must outlast a refusal. */
export async function beginChanges(query: Query): Promise<void> {
  await query("SAVEPOINT changes");
}

/** A bad value (class 22), a constraint (23) or a limit on size (54), unless every row would meet the same. */
function isAboutValues(error: unknown, table: SinkTable): boolean {
  const code = codeOf(error);
  if (code === notNullViolation)
    return table.columns.some(({ name }) => name === (error as { column?: string }).column);
  return /^(22|23|54)/.test(code) && code !== sequenceExhausted;
}

function reasonOf(error: unknown): string {
  const hint =
    codeOf(error) === "54000" ? " An index holds about 2,700 bytes of a value, and a row's _id has its group key." : "";
  return `PostgreSQL says: ${messageOf(error)}.${hint}`;
}
