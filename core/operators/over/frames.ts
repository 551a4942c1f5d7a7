import { itemsFrom } from "../../base/live/sorted-list.ts";
import { compareRows, type LiveRow, type SignedRow, type Value } from "../../base/live/values.ts";
import type { ExprNode } from "../../plan/expressions/expr-node.ts";
import { columnNode } from "../../plan/expressions/row-ref.ts";
import type { Overflow, RowPosition } from "../aggregate/definitions/definition.ts";
import { type KeyedRow, Keying } from "../common/live/keying.ts";
import type { Push } from "../common/live/live-operator.ts";
import type { Timeline } from "../common/state/timeline.ts";
import { passedColumns } from "./columns.ts";
import type { OverStep } from "./step.ts";

/** The state of a live `over`. `moving.ts` has it for frames with a duration, and `running.ts` for those with none. */
export interface Frames {
  readonly keying: Keying;
  /** The names of the aggregates, in the order in which `resultsAt` gives them. */
  readonly aggregateNames: readonly string[];
  /** Fills whatever some changes need. Each key's are in event order. */
  require(changes: ReadonlyMap<string, readonly KeyedRow[]>, push: Push): Promise<void>;
  /** Lets `work` read and change one key. `newest` is the latest time that it changes. */
  withKey(key: string, newest: number, work: (frames: KeyFrames) => void): void;
}

/** One key's rows, and accumulators that move from one row's frame to another's. */
export interface KeyFrames {
  readonly timeline: Timeline;
  /** It costs about as much as the rows by which this frame differs from the last that was asked for. */
  resultsAt(row: LiveRow): (Value | Overflow)[];
  /** The row before this one in its frame. */
  rowBefore(row: LiveRow): LiveRow | undefined;
  apply(change: SignedRow): void;
}

/** A kept row has the aggregates' arguments, then the values for `previous`, and then the columns that are passed on. */
export function keyingOf(step: OverStep, args: readonly ExprNode[]): Keying {
  const passed = passedColumns(step).map((name) => columnNode(step.input.columns, name));
  return new Keying(step.input, step.keys, [...args, ...Object.values(step.previous), ...passed]);
}

/** The rows after one position, up to and including another. */
export function rowsBetween({ rows }: Timeline, after: RowPosition, last: RowPosition): LiveRow[] {
  return itemsFrom(
    rows,
    (row) => compareRows(row, after) <= 0,
    (row) => compareRows(row, last) <= 0,
  );
}

/** The position just before all of the rows at a time. */
export function startOf(time: number): LiveRow {
  return { time, id: "", values: [] };
}
