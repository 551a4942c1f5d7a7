import { timesOfRows } from "../../base/live/signed-rows.ts";
import { itemAt, lastItemBefore } from "../../base/live/sorted-list.ts";
import { compareRows, type LiveRow, type SignedRow } from "../../base/live/values.ts";
import { allTime, overlaps, type Ranges, until, widen } from "../../base/time/ranges.ts";
import { type Group, type GroupReducer, groupReducer } from "../aggregate/groups.ts";
import type { KeyedRow, Keying } from "../common/live/keying.ts";
import type { Push, Wiring } from "../common/live/live-operator.ts";
import type { KeyedState } from "../common/state/keyed-state.ts";
import { applyChange, type Timeline, timelineEntries, timelineShape } from "../common/state/timeline.ts";
import { type Frames, type KeyFrames, keyingOf, rowsBetween, startOf } from "./frames.ts";
import { aggregateOfKeys, type OverStep } from "./step.ts";

/** A key's rows, and the frame that was last asked for. That is usually its newest row's. */
interface MovingEntry extends Timeline {
  frame: Frame | undefined;
}

/** The `group` has exactly the timeline's rows after `start`, up to and including `end`. */
interface Frame {
  readonly group: Group;
  start: LiveRow;
  end: LiveRow;
}

/** A key is rid of old rows once it has this share of the memory that one may, and this many times the rows of its frame. */
const crowdedShare = 0.5;
const surplusFactor = 1.25;
/** It then keeps this share of the time before its frame, for late records. */
const keptShare = 0.25;

/** The state for frames that have a duration: each key's recent rows. */
export class MovingFrames implements Frames {
  readonly keying: Keying;
  readonly aggregateNames: readonly string[];
  readonly #withinMs: number;
  readonly #reducer: GroupReducer;
  readonly #state: KeyedState<MovingEntry>;
  /** The earliest time that this push reads. */
  #neededFrom = allTime.from;

  constructor(step: OverStep, wiring: Wiring) {
    this.aggregateNames = Object.keys(step.aggregates);
    this.#withinMs = step.withinMs;
    this.#reducer = groupReducer(aggregateOfKeys(step, Object.values(step.aggregates)), true);
    this.keying = keyingOf(step, this.#reducer.args);
    this.#state = wiring.newState<MovingEntry>({
      ...timelineShape(wiring, step.input, this.keying),
      create: () => ({ ...timelineEntries.create(), frame: undefined }),
      bytesOf,
      replace,
    });
  }

  require(changes: ReadonlyMap<string, readonly KeyedRow[]>, push: Push): Promise<void> {
    const times = timesOfRows([...changes.values()].flat());
    const needed = widen(times, this.#withinMs - 1, this.#withinMs - 1);
    this.#neededFrom = needed[0]?.from ?? allTime.from;
    return this.#state.require(needed, push);
  }

  withKey(key: string, newest: number, work: (frames: KeyFrames) => void): void {
    const entry = this.#state.write(key, newest);
    work({
      timeline: entry,
      resultsAt: (row) => this.#reducer.results(this.#moveTo(entry, row)),
      rowBefore: (row) => {
        const before = lastItemBefore(entry.rows, (other) => compareRows(other, row) < 0);
        return before && row.time - before.time < this.#withinMs ? before : undefined;
      },
      apply: (change) => this.#apply(entry, change),
    });
    this.#makeRoomIn(entry);
  }

  /** State usually outlives its need by minutes. In that time a busy key would outgrow memory, however short its frame. */
  #makeRoomIn(entry: MovingEntry): void {
    const isCrowded = bytesOf(entry) > crowdedShare * this.#state.entryBytesMax;
    if (!isCrowded || entry.count <= surplusFactor * (entry.frame?.group.rows ?? 0)) return;
    const surplusMs = this.#neededFrom - (itemAt(entry.rows, 0)?.time ?? Infinity);
    if (surplusMs <= 0) return;
    const dropped = until(this.#neededFrom - Math.floor(keptShare * surplusMs));
    this.#state.forget(dropped);
    replace(entry, dropped, []);
  }

  #apply(entry: MovingEntry, change: SignedRow): void {
    const { frame } = entry;
    const changed = applyChange(entry, change);
    if (changed && frame && compareRows(frame.start, change) < 0 && compareRows(change, frame.end) <= 0)
      this.#reducer.add(frame.group, changed.values, changed, change.sign);
  }

  /** Moves both ends of the frame, in either direction. If the new frame shares no time with the old, it begins afresh. */
  #moveTo(entry: MovingEntry, end: LiveRow): Group {
    const start = startOf(end.time - this.#withinMs + 1);
    if (!entry.frame || start.time > entry.frame.end.time || end.time < entry.frame.start.time)
      entry.frame = { group: this.#reducer.start(), start, end: start };
    const { frame } = entry;
    const change = (after: LiveRow, last: LiveRow, sign: 1 | -1): void => {
      if (compareRows(after, last) >= 0) return;
      for (const row of rowsBetween(entry, after, last)) this.#reducer.add(frame.group, row.values, row, sign);
    };
    change(frame.start, start, -1);
    change(end, frame.end, -1);
    change(start, frame.start, 1);
    change(frame.end, end, 1);
    frame.start = start;
    frame.end = end;
    return frame.group;
  }
}

function bytesOf(entry: MovingEntry): number {
  return timelineEntries.bytesOf(entry) + (entry.frame?.group.bytes ?? 0);
}

/** A frame that has any of the rows that are replaced is dropped, and made again when it is next needed. */
function replace(entry: MovingEntry, times: Ranges, rows: readonly LiveRow[]): void {
  const { frame } = entry;
  if (frame && overlaps(times, [{ from: frame.start.time, to: frame.end.time + 1 }])) entry.frame = undefined;
  timelineEntries.replace(entry, times, rows);
}
