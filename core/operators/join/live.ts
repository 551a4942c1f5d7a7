import { limits } from "../../base/limits.ts";
import { rearranger, timesOfRows } from "../../base/live/signed-rows.ts";
import type { LiveRow, SignedRow, Value } from "../../base/live/values.ts";
import type { Range, Ranges } from "../../base/time/ranges.ts";
import { union } from "../../base/time/ranges.ts";
import type { KeyedRow } from "../common/live/keying.ts";
import { groupByKey } from "../common/live/keying.ts";
import type { LiveOperator, Push, Wiring } from "../common/live/live-operator.ts";
import { checkPushSize, NeedsBulk } from "../common/live/live-operator.ts";
import type { Timeline } from "../common/state/timeline.ts";
import { applyChange, firstRowDuring, lastRowDuring, newestTime, rowsDuring } from "../common/state/timeline.ts";
import { leftTimesOf, rightTimesOf } from "./analysis.ts";
import { type JoinSide, sideOf } from "./side.ts";
import type { JoinStep } from "./step.ts";

/**
 * A push goes in three stages, so that each pair changes once: left rows are retracted with the partners that they had,
 * the right side changes under the left rows that remain, and new left rows meet the partners that there now are.
 */
export class LiveJoin implements LiveOperator {
  readonly retracts: boolean;
  readonly #step: JoinStep;
  readonly #left: JoinSide;
  readonly #right: JoinSide;
  readonly #inOrder: (values: readonly Value[]) => readonly Value[];

  constructor(step: JoinStep, wiring: Wiring) {
    // In any other join, a new partner replaces a row that had a null or another partner.
    this.retracts = step.type !== "inner" || step.pick !== "all";
    this.#step = step;
    this.#left = sideOf(step.left, step.leftKeys, wiring);
    this.#right = sideOf(step.right, step.rightKeys, wiring);
    this.#inOrder = rearranger([...Object.keys(step.left.columns), step.name], step.columns);
  }

  async push(
    [leftInput = [], rightInput = []]: readonly (readonly SignedRow[])[],
    push: Push,
  ): Promise<readonly SignedRow[]> {
    const left = await this.#left.keying.apply(leftInput, push);
    const right = await this.#right.keying.apply(rightInput.filter(this.#right.hasKey), push);
    await this.#requireReach(timesOfRows(left), timesOfRows(right), push);

    const changes: SignedRow[] = [];
    for (const row of left) if (row.sign < 0) this.#changeLeft(row, changes);
    for (const [key, rows] of groupByKey(right)) this.#changeRight(key, rows, changes);
    for (const row of left) if (row.sign > 0) this.#changeLeft(row, changes);
    return changes;
  }

  async #requireReach(leftTimes: Ranges, rightTimes: Ranges, push: Push): Promise<void> {
    const step = this.#step;
    const earliest = Math.min(leftTimes[0]?.from ?? Infinity, rightTimes[0]?.from ?? Infinity);
    if (earliest === Infinity) return;
    // Each side keeps what the other's next rows may need, though the other has none in this push.
    this.#left.state.noteNeed(earliest - step.afterMs);
    this.#right.state.noteNeed(earliest - step.afterMs - step.beforeMs);
    const reached = leftTimesOf(step, rightTimes);
    await this.#left.state.require(reached, push);
    await this.#right.state.require(rightTimesOf(step, union(leftTimes, reached)), push);
  }

  #changeLeft(row: KeyedRow, changes: SignedRow[]): void {
    const hasKey = this.#left.hasKey(row);
    const partners = hasKey ? this.#partnersOf(row, this.#right.state.read(row.key)) : [];
    for (const partner of partners) changes.push(this.#pair(row, partner, row.sign));
    if (partners.length === 0 && this.#step.type === "left") changes.push(this.#pair(row, undefined, row.sign));
    checkPushSize(changes.length);
    if (hasKey) applyChange(this.#left.state.write(row.key, row.time), row);
  }

  #changeRight(key: string, rows: readonly SignedRow[], changes: SignedRow[]): void {
    const step = this.#step;
    const lefts = this.#left.state.read(key);
    const rights = this.#right.state.write(key, newestTime(rows));
    const reachedBy = ({ time }: LiveRow): Range => ({ from: time - step.afterMs, to: time + step.beforeMs + 1 });
    const reached = lefts ? union(rows.map(reachedBy)).flatMap((range) => rowsDuring(lefts, range)) : [];
    checkPushSize(changes.length + reached.length);

    const before = reached.map((left) => this.#pickFor(left, rights));
    for (const row of rows) applyChange(rights, row);
    for (const [at, left] of reached.entries()) {
      // This is only for the limit on partners.
      if (step.pick === "all" && rights.count > limits.partnersMax) this.#partnersOf(left, rights);
      this.#replacePick(left, before[at], this.#pickFor(left, rights), changes);
    }
    if (step.pick !== "all") return;
    for (const row of rows) {
      for (const left of rowsDuring(lefts, reachedBy(row))) changes.push(this.#pair(left, row, row.sign));
      checkPushSize(changes.length);
    }
  }

  /** Changes the one row that a left row has for its chosen partner, or for having none. */
  #replacePick(left: LiveRow, before: LiveRow | undefined, after: LiveRow | undefined, changes: SignedRow[]): void {
    if (before === after) return;
    const { type, pick } = this.#step;
    const hasRow = (partner: LiveRow | undefined): boolean => (partner ? pick !== "all" : type === "left");
    if (hasRow(before)) changes.push(this.#pair(left, before, -1));
    if (hasRow(after)) changes.push(this.#pair(left, after, 1));
  }

  #partnersOf(left: LiveRow, rights: Timeline | undefined): LiveRow[] {
    if (this.#step.pick !== "all") return [this.#pickFor(left, rights) ?? []].flat();
    const partners = rowsDuring(rights, this.#reachOf(left));
    // The bulk form words the error.
    if (partners.length > limits.partnersMax) throw new NeedsBulk("a row has too many partners", false);
    return partners;
  }

  /** The partner that `pick` chooses. Under "all" it is any one, which tells whether there are some. */
  #pickFor(left: LiveRow, rights: Timeline | undefined): LiveRow | undefined {
    return (this.#step.pick === "latest" ? lastRowDuring : firstRowDuring)(rights, this.#reachOf(left));
  }

  #reachOf({ time }: LiveRow): Range {
    return { from: time - this.#step.beforeMs, to: time + this.#step.afterMs + 1 };
  }

  #pair(left: LiveRow, right: LiveRow | undefined, sign: 1 | -1): SignedRow {
    const id = this.#step.pick === "all" ? `${left.id}&${right?.id ?? ""}` : left.id;
    return { values: this.#inOrder([...left.values, right?.values ?? null]), time: left.time, id, sign };
  }
}
