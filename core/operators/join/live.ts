import { limits } from "../../base/limits.ts";
import { rearranger, timesOfRows } from "../../base/live/signed-rows.ts";
import type { LiveRow, SignedRow, Value } from "../../base/live/values.ts";
import type { Ranges } from "../../base/time/ranges.ts";
import { union } from "../../base/time/ranges.ts";
import { groupByKey, type KeyedRow } from "../common/live/keying.ts";
import type { LiveOperator, Push, Wiring } from "../common/live/live-operator.ts";
import { checkPushSize, NeedsBulk } from "../common/live/live-operator.ts";
import { rowsDuring } from "../common/state/timeline.ts";
import { leftTimesOf, reachOfJoin, rightTimesOf } from "./analysis.ts";
import { hasCondition } from "./condition.ts";
import { beginChange, deltaOf, finishChange, type KeyChange } from "./key-change.ts";
import { LiveCondition, Verdicts } from "./live-condition.ts";
import { forChangedPairs, forChangedPicks, rangeOf, type Search } from "./matches.ts";
import { keepsPartner, keepsUnmatched } from "./pairing.ts";
import { type JoinSide, sideOf } from "./side.ts";
import { buildsPairs, type JoinStep } from "./step.ts";

/**
 * A push takes the retracted rows out of the state, works out the changes, and then puts the added rows in. The middle
 * stage alters nothing, so it can be done again once DuckDB has judged the pairs that the live condition is not sure of.
 */
export class LiveJoin implements LiveOperator {
  readonly retracts: boolean;
  readonly #step: JoinStep;
  readonly #left: JoinSide;
  readonly #right: JoinSide;
  readonly #condition: LiveCondition | undefined;
  readonly #inOrder: (values: readonly Value[]) => readonly Value[];

  constructor(step: JoinStep, wiring: Wiring) {
    // In any other join, a new partner replaces a row that had no partner or another one.
    this.retracts = step.type !== "semi" && (step.type !== "inner" || step.pick !== "all");
    this.#step = step;
    this.#left = sideOf(step.left, step.leftKeys, wiring);
    this.#right = sideOf(step.right, step.rightKeys, wiring);
    this.#condition = hasCondition(step) ? new LiveCondition(step) : undefined;
    this.#inOrder = rearranger([...Object.keys(step.left.columns), step.name], step.columns);
  }

  async push(
    [leftInput = [], rightInput = []]: readonly (readonly SignedRow[])[],
    push: Push,
  ): Promise<readonly SignedRow[]> {
    const left = await this.#left.keying.apply(leftInput.filter(this.#left.hasKey), push);
    const right = await this.#right.keying.apply(rightInput.filter(this.#right.hasKey), push);
    await this.#requireReach(timesOfRows(left), timesOfRows(right), push);

    const keys = this.#beginChanges(left, right);
    const verdicts = this.#condition && new Verdicts(this.#condition);
    let changes = this.#changesOf(keys, verdicts);
    while (verdicts && (await verdicts.resolveDoubts(push))) changes = this.#changesOf(keys, verdicts);
    for (const key of keys) {
      finishChange(key.left);
      finishChange(key.right);
    }

    // A row with a null in its key can never have a partner.
    if (keepsUnmatched(this.#step.type))
      for (const row of leftInput) if (!this.#left.hasKey(row)) changes.push(this.#leftRow(row, undefined, row.sign));
    if (this.#step.type === "full")
      for (const row of rightInput) if (!this.#right.hasKey(row)) changes.push(this.#loneRightRow(row, row.sign));
    return changes;
  }

  async #requireReach(leftTimes: Ranges, rightTimes: Ranges, push: Push): Promise<void> {
    const step = this.#step;
    const earliest = Math.min(leftTimes[0]?.from ?? Infinity, rightTimes[0]?.from ?? Infinity);
    if (earliest === Infinity) return;
    const isFull = step.type === "full";
    const { backMs, aheadMs } = reachOfJoin(step);
    // Each side keeps what the other's next rows may need, though the other has none in this push.
    this.#left.state.noteNeed(earliest - aheadMs - (isFull ? backMs : 0));
    this.#right.state.noteNeed(earliest - aheadMs - backMs);
    // A row that a change reaches needs its other partners too. For a right row, that matters only in a full join.
    const leftsReached = leftTimesOf(step, rightTimes);
    const rightsReached = isFull ? rightTimesOf(step, leftTimes) : [];
    await this.#left.state.require(union(leftsReached, leftTimesOf(step, rightsReached)), push);
    await this.#right.state.require(rightTimesOf(step, union(leftTimes, leftsReached)), push);
  }

  #beginChanges(left: readonly KeyedRow[], right: readonly KeyedRow[]): KeyChange[] {
    const lefts = groupByKey(left);
    const rights = groupByKey(right);
    return [...new Set([...lefts.keys(), ...rights.keys()])].map((key) => ({
      left: beginChange(this.#left, key, lefts.get(key)),
      right: beginChange(this.#right, key, rights.get(key)),
    }));
  }

  #changesOf(keys: readonly KeyChange[], verdicts: Verdicts | undefined): SignedRow[] {
    const { type, pick } = this.#step;
    const { ofLeft, ofRight } = searchesOf(this.#step, verdicts);
    const changes: SignedRow[] = [];
    const add = (row: SignedRow): void => checkPushSize(changes.push(row));

    const onPair = (left: LiveRow, right: LiveRow, sign: 1 | -1): void => {
      const passes = verdicts?.passes(left, right, sign) ?? true;
      if (passes && pick === "all") add(this.#leftRow(left, right, sign));
    };
    const onLeftPick = (left: LiveRow, partner: LiveRow | undefined, sign: 1 | -1): void => {
      const hasRow = partner ? pick !== "all" && type !== "anti" : keepsUnmatched(type);
      if (hasRow) add(this.#leftRow(left, partner, sign));
    };
    const onRightPick = (right: LiveRow, partner: LiveRow | undefined, sign: 1 | -1): void => {
      if (!partner) add(this.#loneRightRow(right, sign));
    };

    for (const key of keys) {
      if (buildsPairs(this.#step)) checkPartnerCounts(ofLeft, key);
      if (pick === "all" || this.#condition?.canFail) forChangedPairs(ofLeft, key.left, key.right, onPair);
      if (pick !== "all" || type !== "inner") forChangedPicks(ofLeft, key.left, key.right, onLeftPick);
      if (type === "full") forChangedPicks(ofRight, key.right, key.left, onRightPick);
    }
    return changes;
  }

  #leftRow(left: LiveRow, right: LiveRow | undefined, sign: 1 | -1): SignedRow {
    const { type, pick } = this.#step;
    const id = pick === "all" ? `${left.id}&${right?.id ?? ""}` : left.id;
    const values = this.#inOrder([...left.values, right?.values ?? null]);
    return { values, time: left.time, id: type === "full" ? `${id}+0` : id, sign };
  }

  #loneRightRow({ values, time, id }: LiveRow, sign: 1 | -1): SignedRow {
    const nulls = Object.keys(this.#step.left.columns).map(() => null);
    return { values: this.#inOrder([...nulls, values]), time, id: `${id}+1`, sign };
  }
}

/** How left rows look for partners, and how the right rows of a full join do. */
function searchesOf(step: JoinStep, verdicts: Verdicts | undefined): Record<"ofLeft" | "ofRight", Search> {
  const { beforeMs, afterMs, type, pick } = step;
  return {
    ofLeft: {
      beforeMs,
      afterMs,
      wants: pick === "all" || !keepsPartner(type) ? "any" : pick,
      passes: verdicts && ((left, right, sign) => verdicts.passes(left, right, sign)),
    },
    ofRight: {
      beforeMs: afterMs,
      afterMs: beforeMs,
      wants: "any",
      passes: verdicts && ((right, left, sign) => verdicts.passes(left, right, sign)),
    },
  };
}

/** Hands over to the bulk form, which words the error, if a push leaves a left row with too many right rows in range. */
function checkPartnerCounts(search: Search, { left, right }: KeyChange): void {
  const added = deltaOf(right, 1);
  if ((right.kept?.count ?? 0) + (added?.count ?? 0) <= limits.partnersMax) return;
  const checked = new Set<LiveRow>();
  forChangedPairs(search, left, right, (row, _partner, sign) => {
    if (sign < 0 || checked.has(row)) return;
    checked.add(row);
    const range = rangeOf(search, row);
    if (rowsDuring(right.kept, range).length + rowsDuring(added, range).length > limits.partnersMax)
      throw new NeedsBulk("a row has too many partners", false);
  });
}
