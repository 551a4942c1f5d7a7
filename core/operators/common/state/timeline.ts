import type { SortedList } from "../../../base/live/sorted-list.ts";
import {
  firstItemFrom,
  insertSorted,
  itemsFrom,
  lastItemBefore,
  removeSorted,
} from "../../../base/live/sorted-list.ts";
import type { LiveRow, SignedRow } from "../../../base/live/values.ts";
import { bytesOfRow, compareRows } from "../../../base/live/values.ts";
import type { Range, Ranges } from "../../../base/time/ranges.ts";
import { rowMarks } from "../../../sql/changes.ts";
import type { Step } from "../../step.ts";
import type { Keying } from "../live/keying.ts";
import type { Wiring } from "../live/live-operator.ts";
import type { StateShape } from "./state-shape.ts";

/** One key's rows, in event order. */
export interface Timeline {
  readonly rows: SortedList<LiveRow>;
  count: number;
  bytes: number;
}

/** What a timeline and its first page take. */
const emptyBytes = 128;

/** The state of an operator that keeps each key's rows of a step, as `keying` gives them. */
export function timelineShape(wiring: Wiring, source: Step, keying: Keying): StateShape<Timeline> {
  return {
    ...timelineEntries,
    source,
    columns: keying.columns,
    fill: async (evaluation, times) => keying.sql(await wiring.lookUpRows(evaluation, source, times), rowMarks),
  };
}

export const timelineEntries = {
  isOfOneTime: false,
  create: (): Timeline => ({ rows: [], count: 0, bytes: 0 }),
  bytesOf: ({ bytes }: Timeline): number => emptyBytes + bytes,
  replace(timeline: Timeline, times: Ranges, rows: readonly LiveRow[]): void {
    for (const range of times) for (const row of rowsDuring(timeline, range)) removeRow(timeline, row);
    for (const row of rows.toSorted(compareRows)) insertRow(timeline, row);
  },
};

export function insertRow(timeline: Timeline, row: LiveRow): void {
  insertSorted(timeline.rows, row, compareRows);
  timeline.count++;
  timeline.bytes += bytesOfRow(row);
}

/** The row may be missing, if it is at a time that the state doesn't know. */
export function removeRow(timeline: Timeline, row: LiveRow): LiveRow | undefined {
  const removed = removeSorted(timeline.rows, row, compareRows);
  if (!removed) return undefined;
  timeline.count--;
  timeline.bytes -= bytesOfRow(removed);
  return removed;
}

/** Gives the row that was added or removed, as the timeline has it. */
export function applyChange(timeline: Timeline, change: SignedRow): LiveRow | undefined {
  if (change.sign < 0) return removeRow(timeline, change);
  insertRow(timeline, change);
  return change;
}

export function rowsDuring(timeline: Timeline | undefined, { from, to }: Range): LiveRow[] {
  return timeline
    ? itemsFrom(
        timeline.rows,
        ({ time }) => time < from,
        ({ time }) => time < to,
      )
    : [];
}

export function firstRowDuring(timeline: Timeline | undefined, { from, to }: Range): LiveRow | undefined {
  const first = timeline && firstItemFrom(timeline.rows, ({ time }) => time < from);
  return first && first.time < to ? first : undefined;
}

export function lastRowDuring(timeline: Timeline | undefined, { from, to }: Range): LiveRow | undefined {
  const last = timeline && lastItemBefore(timeline.rows, ({ time }) => time < to);
  return last && last.time >= from ? last : undefined;
}

/** The last time of some rows. */
export function newestTime(rows: readonly LiveRow[]): number {
  return rows.reduce((newest, { time }) => Math.max(newest, time), -Infinity);
}
