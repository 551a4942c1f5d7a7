import type { TimeRange } from "../../base/time/instant.ts";
import type { Comparison, RowChange } from "../../engine/compare/reports.ts";
import type { Status } from "../../ports/sink.ts";

/** `before` is the other side's row, and `after` is the job's. A value that doesn't fit the job's type is given as text. */
export interface DiffRow extends RowChange {
  /** The job's status at the row's time, or the other job's if that is less settled. Null for a row with no time. */
  readonly status: Status | null;
}

export interface DiffReport extends Comparison<DiffRow> {
  readonly job: string;
  readonly other: string;
  /** Whether there is no difference. */
  readonly same: boolean;
  /** The rows that both sides have, with the same values. */
  readonly unchanged: number;
  /** The range that was given, with each bound that is inside a window moved to its end. Null if all rows were compared. */
  readonly range: TimeRange | null;
  readonly key: readonly string[];
  /** The columns that were compared, beside the key's. */
  readonly compared: readonly string[];
  readonly onlyInJob: readonly string[];
  readonly onlyInOther: readonly string[];
  /** The ranges that have differences and are not settled, so that those may yet go away. */
  readonly unsettled: readonly (TimeRange & { readonly status: Status; readonly differences: number })[];
  /** How many of the other side's rows have a value that can't be read as the job's type. Each is a difference. */
  readonly unreadable: number;
  /** The first few of those. */
  readonly problems: readonly { readonly place: string; readonly reason: string }[];
  /** What was assumed in reading the other side, and each bound that is inside a window. */
  readonly notes: readonly string[];
}
