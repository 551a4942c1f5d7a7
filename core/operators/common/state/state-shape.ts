import type { LiveRow } from "../../../base/live/values.ts";
import type { Schema } from "../../../base/schema/data-type.ts";
import type { Ranges } from "../../../base/time/ranges.ts";
import type { Relation } from "../../../sql/text.ts";
import type { Step } from "../../step.ts";
import type { Evaluation } from "../evaluation/evaluation.ts";

/** What an operator keeps for each key, and how DuckDB makes it. An entry is plain data, since it may go to disk. */
export interface StateShape<Entry> {
  /** The step whose rows the entries are made from. Where those change behind the operator's back, the state is forgotten. */
  readonly source: Step;
  /** Whether each entry is about one instant, such as a window's start, and not about all of its key's times. */
  readonly isOfOneTime: boolean;
  /** The columns of the rows that `fill` gives. */
  readonly columns: Schema;
  /** The state at some times, as rows that have `_key` beside the columns, `_time` and `_id`. */
  fill(evaluation: Evaluation, times: Ranges): Promise<Relation>;
  create(): Entry;
  /** Puts filled rows in place of all that an entry has at some times. */
  replace(entry: Entry, times: Ranges, rows: readonly LiveRow[]): void;
  bytesOf(entry: Entry): number;
}
