import { limits } from "../../base/limits.ts";
import { NetChanges, rearranger, timesOfRows } from "../../base/live/signed-rows.ts";
import type { LiveRow, SignedRow, Value } from "../../base/live/values.ts";
import { allTime, type Range } from "../../base/time/ranges.ts";
import type { KeyedRow } from "../common/live/keying.ts";
import { checkPushSize, type LiveOperator, type Push, type Wiring } from "../common/live/live-operator.ts";
import { applyChange, firstRowDuring, rowsDuring } from "../common/state/timeline.ts";
import { hasCondition } from "../join/condition.ts";
import { LiveCondition } from "../join/live-condition.ts";
import { keepsPartner, keepsUnmatched } from "../join/pairing.ts";
import { type JoinSide, sideOf } from "../join/side.ts";
import { type Retention, TableState } from "../table/table-state.ts";
import { fromFirstOn } from "./analysis.ts";
import type { LookupStep } from "./step.ts";

/** After each push, the state looks back this much less far, so that one very late row doesn't widen it for good. */
const lookBackDecay = 0.999;

/**
 * A push goes in three stages, as a join's does: left rows are retracted with the partners that they had, the table changes
 * under the left rows that remain, and new left rows meet the partners that there now are.
 */
export class LiveLookup implements LiveOperator {
  readonly retracts = true;
  readonly #step: LookupStep;
  readonly #left: JoinSide;
  readonly #retention: Retention = { count: limits.lookupVersions, lookBackMs: limits.lookupLookBackMs };
  readonly #table: TableState;
  readonly #condition: LiveCondition | undefined;
  readonly #inOrder: (values: readonly Value[]) => readonly Value[];

  constructor(step: LookupStep, wiring: Wiring) {
    this.#step = step;
    this.#left = sideOf(step.left, step.leftKeys, wiring);
    this.#table = new TableState(step.table, this.#retention, wiring);
    this.#condition = hasCondition(step) ? new LiveCondition(step) : undefined;
    this.#inOrder = rearranger([...Object.keys(step.left.columns), step.name], step.columns);
  }

  async push(
    [leftInput = [], stored = []]: readonly (readonly SignedRow[])[],
    push: Push,
  ): Promise<readonly SignedRow[]> {
    const left = await this.#left.keying.apply(leftInput, push);
    const versions = await this.#table.begin(stored, push);
    // Left rows are kept only so that a late version can repair them.
    for (const { from } of timesOfRows(left).slice(0, 1)) this.#left.state.noteNeed(from);
    await this.#left.state.require(fromFirstOn(timesOfRows([...versions.values()].flat())), push);
    await this.#requireVersions(left, versions, push);

    const changes = new NetChanges();
    for (const row of left) if (row.sign < 0) this.#changeLeft(row, changes);
    for (const [key, added] of versions) this.#changeTable(key, added, changes);
    for (const row of left) if (row.sign > 0) this.#changeLeft(row, changes);
    for (const key of versions.keys()) this.#table.trim(key);
    return this.#rowsOf(changes.rows(), push);
  }

  /** The step's own changes, from those of the pairs. A pair's last value is the table's row, or null. */
  async #rowsOf(pairs: readonly SignedRow[], push: Push): Promise<SignedRow[]> {
    const { type } = this.#step;
    const hasPartner = ({ values }: SignedRow): boolean => values.at(-1) !== null;
    const isMatch = this.#condition ? await this.#condition.judge(pairs.filter(hasPartner), push) : hasPartner;
    const rows = pairs.flatMap((pair) => {
      const isMatched = isMatch(pair);
      if (isMatched ? type === "anti" : !keepsUnmatched(type)) return [];
      return { ...pair, values: this.#inOrder(isMatched ? pair.values : pair.values.with(-1, null)) };
    });
    // A row that doesn't show its partner can stay as it was when that changes.
    return this.#condition || !keepsPartner(type) ? new NetChanges().addAll(rows).rows() : rows;
  }

  /** Fills the table's state further back if any lookup of this push is from before the versions that it has. */
  async #requireVersions(left: readonly KeyedRow[], versions: Map<string, KeyedRow[]>, push: Push): Promise<void> {
    let neededMs = 0;
    for (const { key, time } of left) neededMs = Math.max(neededMs, this.#table.lookBackFor(key, this.#asOf(time)));
    for (const [key, added] of versions) {
      const first = firstRowDuring(this.#left.state.read(key), this.#leftTimesChangedBy(key, added));
      if (first) neededMs = Math.max(neededMs, this.#table.lookBackFor(key, this.#asOf(first.time)));
    }
    const retention = this.#retention;
    retention.lookBackMs = Math.max(retention.lookBackMs * lookBackDecay, limits.lookupLookBackMs, 2 * neededMs);
    if (neededMs > 0) await this.#table.refill(push);
  }

  #changeLeft(row: KeyedRow, changes: NetChanges): void {
    const hasKey = this.#left.hasKey(row);
    this.#pair(row, hasKey ? this.#table.rowAt(row.key, this.#asOf(row.time)) : undefined, row.sign, changes);
    if (hasKey) applyChange(this.#left.state.write(row.key, row.time), row);
  }

  #changeTable(key: string, added: readonly LiveRow[], changes: NetChanges): void {
    const reached = rowsDuring(this.#left.state.read(key), this.#leftTimesChangedBy(key, added));
    checkPushSize(changes.size + reached.length);
    for (const row of reached) this.#pair(row, this.#table.rowAt(key, this.#asOf(row.time)), -1, changes);
    this.#table.add(key, added);
    for (const row of reached) this.#pair(row, this.#table.rowAt(key, this.#asOf(row.time)), 1, changes);
  }

  #pair({ values, time, id }: LiveRow, partner: LiveRow | undefined, sign: 1 | -1, into: NetChanges): void {
    if (partner || keepsUnmatched(this.#step.type))
      into.add({ values: [...values, partner?.values ?? null], time, id, sign });
  }

  /** The time at which a left row looks the table up. */
  #asOf(leftTime: number): number {
    return Math.max(leftTime - (this.#step.lagMs ?? 0), allTime.from);
  }

  #leftTimesChangedBy(key: string, added: readonly LiveRow[]): Range {
    const { lagMs = 0 } = this.#step;
    const { from, to } = this.#table.timesChangedBy(key, added);
    return { from: from + lagMs, to: to + lagMs };
  }
}
