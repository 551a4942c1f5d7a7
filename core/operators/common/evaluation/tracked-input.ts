import type { Ranges } from "../../../base/time/ranges.ts";
import type { Changes } from "../../../sql/changes.ts";
import { applyChanges, withSign } from "../../../sql/changes.ts";
import type { Session } from "../../../sql/session.ts";
import type { Relation } from "../../../sql/text.ts";
import { unionAll } from "../../../sql/text.ts";
import type { ChangesRequest } from "../../operator.ts";
import type { Step } from "../../step.ts";

/** Changes that are in a table, so that they can be read many times. */
interface MaterialisedChanges extends Changes {
  readonly count: number;
}

/** Computes some changes into a table. Undefined if there turn out to be none. */
export async function materialise(
  sql: Session,
  changes: Changes | undefined,
): Promise<MaterialisedChanges | undefined> {
  if (!changes) return undefined;
  const table = await sql.table(changes.rows);
  return table.rows > 0 ? { ...changes, rows: table.name, count: table.rows } : undefined;
}

/** One input of a stateful step, whose rows are kept as operator state from one refresh to the next. */
export interface TrackedInput {
  /** Undefined if the new records change none of its rows. */
  readonly changes: MaterialisedChanges | undefined;
  /** Its rows before those changes. */
  before(): Promise<Relation>;
  /** Applies the changes to the operator state. Call it last, since it alters what `before` gave. */
  advance(): Promise<void>;
}

export async function trackInput(
  { increment, inputChanges, lookUpRows }: ChangesRequest,
  input: Step,
  times: Ranges,
  path: string,
): Promise<TrackedInput> {
  const { task, from, operatorState } = increment;
  const state = operatorState.table(`${path} rows`, input);
  const changes = await materialise(task.sql, await inputChanges(input, times, path));
  return {
    changes,
    before: () => state.rowsAt(increment, times, from, (missing) => lookUpRows(input, missing, from)),
    advance: () => state.advance(increment, times, from, changes),
  };
}

/** Some rows with changes applied to them. */
export function withChanges(rows: Relation, changes: Changes | undefined): Relation {
  if (!changes) return rows;
  return changes.mayRetract ? applyChanges(rows, changes.rows) : unionAll([rows, withSign(changes.rows, 1)]);
}
