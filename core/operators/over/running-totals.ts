import { limits } from "../../base/limits.ts";
import { lastItemBefore } from "../../base/live/sorted-list.ts";
import { compareRows, type LiveRow, type SignedRow, type Value } from "../../base/live/values.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { Overflow } from "../aggregate/definitions/definition.ts";
import type { AggregateNode } from "../aggregate/functions.ts";
import { type Group, type GroupReducer, groupReducer } from "../aggregate/groups.ts";
import { applyChange, removeRow, type Timeline, timelineEntries } from "../common/state/timeline.ts";
import { rowsBetween, startOf } from "./frames.ts";
import { aggregateOfKeys, type OverStep } from "./step.ts";

// A key's running totals hold all of its history, and only its recent rows are kept beside them. For a late record, the
// totals are wound back over those rows. A count or a sum can simply take a row out again. A maximum could only if it kept
// every value, so it goes back to a copy of itself, a checkpoint, and on from there.

/** The aggregates whose accumulators can take a row out even though they were not asked to allow for retractions. */
const reversible: ReadonlySet<AggregateNode["fn"]> = new Set([
  "count",
  "sum",
  "avg",
  "countDistinct",
  "quantile",
  "approxQuantile",
  "stddev",
]);

/** One key's recent rows, and the totals of all of its rows up to and including `end`. */
export interface RunningEntry extends Timeline {
  reversible: Group;
  irreversible: Group;
  end: LiveRow;
  /** Oldest first, and none after `end`. The timeline has only the rows after the first, and no change can go before that. */
  checkpoints: [Checkpoint, ...Checkpoint[]];
  checkpointBytes: number;
  rowsSinceCheckpoint: number;
}

/** The irreversible totals as they were at one row. */
interface Checkpoint {
  readonly row: LiveRow;
  readonly group: Group;
}

/** How much of each key's recent past to keep. */
export interface Retention {
  lookBackMs: number;
  rowsMax: number;
}

/** Moves keys' running totals from one row to another. */
export class RunningTotals {
  /** The step's aggregates, with the reversible ones first. Arguments, partials and results are all in this order. */
  readonly names: readonly string[];
  /** For all of them together. It only says what the arguments and the partials are. */
  readonly whole: GroupReducer;
  readonly #reversible: GroupReducer;
  readonly #irreversible: GroupReducer;

  constructor(step: OverStep) {
    const all = Object.entries(step.aggregates);
    const first = all.filter(([, { fn }]) => reversible.has(fn));
    const rest = all.filter(([, { fn }]) => !reversible.has(fn));
    const reducerOf = (some: typeof all): GroupReducer => {
      const nodes = some.map(([, node]) => node);
      return groupReducer(aggregateOfKeys(step, nodes), false);
    };
    this.names = [...first, ...rest].map(([name]) => name);
    this.whole = reducerOf([...first, ...rest]);
    this.#reversible = reducerOf(first);
    this.#irreversible = reducerOf(rest);
  }

  /** An entry with no recent rows. If the key has older ones, it is given the last of those, and the partials of all. */
  start(older?: { readonly last: LiveRow; readonly partials: readonly Value[] }): RunningEntry {
    const reversible = this.#reversible.start();
    const irreversible = this.#irreversible.start();
    if (older) {
      // Each reducer's partials begin with the count of rows.
      const { partials } = older;
      this.#reversible.absorb(reversible, partials);
      this.#irreversible.absorb(irreversible, partials.toSpliced(1, this.#reversible.partials.length - 1));
    }
    const end = older?.last ?? startOf(allTime.from);
    const checkpoint = { row: end, group: older ? structuredClone(irreversible) : this.#irreversible.start() };
    return {
      ...timelineEntries.create(),
      reversible,
      irreversible,
      end,
      checkpoints: [checkpoint],
      checkpointBytes: irreversible.bytes,
      rowsSinceCheckpoint: 0,
    };
  }

  resultsAt(entry: RunningEntry, row: LiveRow): (Value | Overflow)[] {
    if (compareRows(row, entry.end) < 0) this.#windBack(entry, row);
    else this.#advance(entry, row);
    return this.#reversible.results(entry.reversible).concat(this.#irreversible.results(entry.irreversible));
  }

  apply(entry: RunningEntry, change: SignedRow): void {
    if (compareRows(change, entry.end) <= 0) this.#windBack(entry, rowBefore(entry, change));
    applyChange(entry, change);
  }

  #advance(entry: RunningEntry, end: LiveRow): void {
    for (const row of rowsBetween(entry, entry.end, end)) {
      this.#reversible.add(entry.reversible, row.values, row, 1);
      this.#addIrreversibly(entry, row);
    }
    entry.end = end;
  }

  #windBack(entry: RunningEntry, end: LiveRow): void {
    for (const row of rowsBetween(entry, end, entry.end)) this.#reversible.add(entry.reversible, row.values, row, -1);
    const { checkpoints } = entry;
    const kept = checkpoints.findLastIndex(({ row }) => compareRows(row, end) <= 0);
    for (const { group } of checkpoints.splice(kept + 1)) entry.checkpointBytes -= group.bytes;
    const checkpoint = checkpoints[kept] as Checkpoint;
    entry.irreversible = structuredClone(checkpoint.group);
    entry.rowsSinceCheckpoint = 0;
    for (const row of rowsBetween(entry, checkpoint.row, end)) this.#addIrreversibly(entry, row);
    entry.end = end;
  }

  #addIrreversibly(entry: RunningEntry, row: LiveRow): void {
    this.#irreversible.add(entry.irreversible, row.values.slice(this.#reversible.args.length), row, 1);
    if (++entry.rowsSinceCheckpoint < limits.runningRowsMin) return;
    entry.checkpoints.push({ row, group: structuredClone(entry.irreversible) });
    entry.checkpointBytes += entry.irreversible.bytes;
    entry.rowsSinceCheckpoint = 0;
  }
}

/** For a key's first row it gives one that has no values. */
export function rowBefore({ rows, checkpoints }: RunningEntry, row: LiveRow): LiveRow {
  return lastItemBefore(rows, (other) => compareRows(other, row) < 0) ?? checkpoints[0].row;
}

/** Drops a key's oldest rows, from one checkpoint to the next. The totals still have them. */
export function trim(entry: RunningEntry, { lookBackMs, rowsMax }: Retention): void {
  const { checkpoints } = entry;
  while (entry.count >= 2 * limits.runningRowsMin) {
    const [oldest, next] = checkpoints;
    if (!next || (entry.count <= rowsMax && entry.end.time - next.row.time <= lookBackMs)) return;
    for (const row of rowsBetween(entry, oldest.row, next.row)) removeRow(entry, row);
    entry.checkpointBytes -= oldest.group.bytes;
    checkpoints.shift();
  }
}

export function bytesOfEntry(entry: RunningEntry): number {
  return timelineEntries.bytesOf(entry) + entry.reversible.bytes + entry.irreversible.bytes + entry.checkpointBytes;
}
