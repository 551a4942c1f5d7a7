import type { NetChanges } from "../../../base/live/signed-rows.ts";
import type { LiveRow } from "../../../base/live/values.ts";
import type { Schema } from "../../../base/schema/data-type.ts";
import type { Range } from "../../../base/time/ranges.ts";
import type { Relation } from "../../../sql/text.ts";
import type { Evaluation } from "../evaluation/evaluation.ts";
import type { Keying } from "./keying.ts";

/**
 * What a step makes of the rows in one window and group: an aggregate's row, or the best rows for `top`. `by-window.ts`
 * and `by-session.ts` decide which rows those are. A `Group` is plain data, since it may go to disk.
 */
export interface WindowReducer<Group> {
  /** Gives the rows that the other members take. */
  readonly keying: Keying;
  /** An empty group, for the key of this row. */
  start(row: LiveRow): Group;
  add(group: Group, row: LiveRow, sign: 1 | -1): void;
  /** Appends the step's rows for a group to `into`, with a sign. */
  emit(group: Group, window: Range, key: string, sign: 1 | -1, into: NetChanges): void;
  bytesOf(group: Group): number;

  /** The columns of what `reduce` gives. */
  readonly reducedColumns: Schema;
  /**
   * Has DuckDB reduce input rows as far as it can. Each reduced row has `_start`, `_end`, `_key`, `_time` and `_id`. For a
   * fill, it adds whatever the step has saved of expired records.
   */
  reduce(evaluation: Evaluation, input: Relation, isFill?: boolean): Promise<Relation>;
  /** Merges a reduced row into a group, which it starts if need be. */
  absorb(group: Group | undefined, reduced: LiveRow): Group;
}
