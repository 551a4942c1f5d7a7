import { NetChanges, rearranger } from "../../base/live/signed-rows.ts";
import { firstItemFrom } from "../../base/live/sorted-list.ts";
import { compareRows, type LiveRow, type SignedRow, type Value } from "../../base/live/values.ts";
import { markOverflow, withoutOverflows } from "../aggregate/overflows.ts";
import { isFallible } from "../common/analysis/fallible-steps.ts";
import { groupByKey } from "../common/live/keying.ts";
import { checkPushSize, type LiveOperator, type Push } from "../common/live/live-operator.ts";
import type { Timeline } from "../common/state/timeline.ts";
import { passedColumns } from "./columns.ts";
import { type Frames, type KeyFrames, rowsBetween, startOf } from "./frames.ts";
import type { OverStep } from "./step.ts";

/**
 * For each key, a push retracts the rows whose frames it is about to change, makes the changes, and gives those rows anew.
 * A record that comes in order is in no earlier row's frame, so it retracts nothing.
 */
export class LiveOver implements LiveOperator {
  readonly retracts = true;
  readonly #step: OverStep;
  readonly #frames: Frames;
  readonly #inOrder: (values: readonly Value[]) => readonly Value[];
  /** Where a kept row's values for `previous` begin, and where the columns that are passed on do. */
  readonly #previousAt: number;
  readonly #passedAt: number;

  constructor(step: OverStep, frames: Frames) {
    this.#step = step;
    this.#frames = frames;
    const previous = Object.keys(step.previous);
    const passed = passedColumns(step);
    this.#inOrder = rearranger([...passed, ...frames.aggregateNames, ...previous], step.columns);
    this.#passedAt = Object.keys(frames.keying.columns).length - passed.length;
    this.#previousAt = this.#passedAt - previous.length;
  }

  async push([input = []]: readonly (readonly SignedRow[])[], push: Push): Promise<readonly SignedRow[]> {
    const byKey = groupByKey(await this.#frames.keying.apply(input, push));
    // The sort is stable, so an update's old row stays before its new one.
    for (const changes of byKey.values()) changes.sort(compareRows);
    await this.#frames.require(byKey, push);

    // An update can move a row to another key, so all of the retractions must be noted before any addition is.
    const retracted: SignedRow[] = [];
    const added: SignedRow[] = [];
    const emit = (frames: KeyFrames, changes: readonly SignedRow[], sign: 1 | -1, into: SignedRow[]): void => {
      const reached = this.#rowsReached(frames.timeline, changes);
      checkPushSize(into.length + reached.length);
      for (const row of reached) into.push(this.#outputOf(frames, row, sign));
    };
    for (const [key, changes] of byKey) {
      this.#frames.withKey(key, (changes.at(-1) as SignedRow).time, (frames) => {
        emit(frames, changes, -1, retracted);
        for (const change of changes) frames.apply(change);
        emit(frames, changes, 1, added);
      });
    }
    const rows = retracted.length === 0 ? added : new NetChanges().addAll(retracted).addAll(added).rows();
    return isFallible(this.#step) ? withoutOverflows(this.#step, rows, push) : rows;
  }

  /** The rows whose values some changes can alter, in order. They include each change's own row, if it is there. */
  #rowsReached(timeline: Timeline, changes: readonly SignedRow[]): LiveRow[] {
    const reached: LiveRow[] = [];
    for (const change of changes) {
      const last = reached.at(-1);
      const isNew = !last || compareRows(last, change) < 0;
      const own = isNew ? firstItemFrom(timeline.rows, (row) => compareRows(row, change) < 0) : undefined;
      if (own && compareRows(own, change) === 0) reached.push(own);
      for (const row of rowsBetween(timeline, isNew ? change : last, this.#endOfReach(timeline, change)))
        reached.push(row);
    }
    return reached;
  }

  /** With no aggregate, a change reaches only the next row. */
  #endOfReach(timeline: Timeline, change: SignedRow): LiveRow {
    const end = startOf(change.time + this.#step.withinMs);
    if (this.#frames.aggregateNames.length > 0) return end;
    const next = firstItemFrom(timeline.rows, (row) => compareRows(row, change) <= 0);
    return next && next.time < end.time ? next : change;
  }

  #outputOf(frames: KeyFrames, row: LiveRow, sign: 1 | -1): SignedRow {
    const values = row.values.slice(this.#passedAt);
    for (const result of frames.resultsAt(row)) values.push(markOverflow(result));
    const before = this.#previousAt < this.#passedAt ? frames.rowBefore(row) : undefined;
    for (let at = this.#previousAt; at < this.#passedAt; at++) values.push(before?.values[at] ?? null);
    return { values: this.#inOrder(values), time: row.time, id: row.id, sign };
  }
}
