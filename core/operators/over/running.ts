import { limits } from "../../base/limits.ts";
import { compareRows } from "../../base/live/values.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { KeyedRow, Keying } from "../common/live/keying.ts";
import type { Push, Wiring } from "../common/live/live-operator.ts";
import type { KeyedState } from "../common/state/keyed-state.ts";
import { type Frames, type KeyFrames, keyingOf } from "./frames.ts";
import { RunningFill } from "./running-fill.ts";
import { bytesOfEntry, type Retention, type RunningEntry, RunningTotals, rowBefore, trim } from "./running-totals.ts";
import { aggregateOfKeys, type OverStep } from "./step.ts";

/** An entry sums up all of its key's times, so the state is right for all of them or for none. This instant stands for them. */
const always = [{ from: allTime.from, to: allTime.from + 1 }];

/** After each push the state keeps this much less, so that one very late record doesn't enlarge it for good. */
const retentionDecay = 0.999;

/** The state for frames that have no duration: each key's totals, and enough recent rows to repair for most late records. */
export class RunningFrames implements Frames {
  readonly keying: Keying;
  readonly aggregateNames: readonly string[];
  readonly #totals: RunningTotals;
  readonly #state: KeyedState<RunningEntry>;
  readonly #retention: Retention = { lookBackMs: 0, rowsMax: 0 };
  /** For a fill: the earliest time that this push changes, by key. */
  #needs = new Map<string, number>();

  constructor(step: OverStep, wiring: Wiring) {
    const totals = new RunningTotals(step);
    this.#totals = totals;
    this.aggregateNames = totals.names;
    this.keying = keyingOf(step, totals.whole.args);
    const fill = new RunningFill(step, wiring, this.keying, totals);
    this.#state = wiring.newState<RunningEntry>({
      source: aggregateOfKeys(step, []),
      isOfOneTime: true,
      columns: fill.columns,
      fill: (evaluation) => fill.rows(evaluation, this.#needs, this.#retention),
      create: () => totals.start(),
      replace: (entry, _times, rows) => void Object.assign(entry, fill.entryOf(rows)),
      bytesOf: bytesOfEntry,
    });
  }

  async require(changes: ReadonlyMap<string, readonly KeyedRow[]>, push: Push): Promise<void> {
    const retention = this.#retention;
    retention.lookBackMs = Math.max(retention.lookBackMs * retentionDecay, limits.runningLookBackMs);
    retention.rowsMax = Math.max(retention.rowsMax * retentionDecay, limits.runningRowsMax);

    const firsts = [...changes.values()].map(([first]) => first as KeyedRow);
    if (this.#state.knows(always)) this.#forgetIfTooLate(firsts);
    if (!this.#state.knows(always)) this.#needs = new Map(firsts.map(({ key, time }) => [key, time]));
    await this.#state.require(always, push);
    this.#needs.clear();
  }

  withKey(key: string, _newest: number, work: (frames: KeyFrames) => void): void {
    const entry = this.#state.write(key, allTime.from);
    work({
      timeline: entry,
      resultsAt: (row) => this.#totals.resultsAt(entry, row),
      rowBefore: (row) => rowBefore(entry, row),
      apply: (change) => this.#totals.apply(entry, change),
    });
    trim(entry, this.#retention);
  }

  /** A change from before its key's recent rows needs a new fill. More is kept from then on, so that the next needs none. */
  #forgetIfTooLate(changes: readonly KeyedRow[]): void {
    const latenesses = changes.flatMap((change) => {
      const { checkpoints, end } = this.#state.write(change.key, allTime.from);
      return compareRows(change, checkpoints[0].row) <= 0 ? [end.time - change.time] : [];
    });
    if (latenesses.length === 0) return;
    const retention = this.#retention;
    const lateMs = latenesses.reduce((most, ms) => Math.max(most, ms));
    // If the record is within the time that is kept, its key had too many rows since.
    if (lateMs <= retention.lookBackMs) retention.rowsMax = Math.min(2 * retention.rowsMax, limits.livePushRowsMax);
    retention.lookBackMs = Math.max(retention.lookBackMs, 2 * lateMs);
    this.#state.clear();
  }
}
