import { sortedListOf } from "../../base/live/sorted-list.ts";
import { compareRows, type SignedRow } from "../../base/live/values.ts";
import type { KeyedRow } from "../common/live/keying.ts";
import { insertRow, newestTime, removeRow, type Timeline } from "../common/state/timeline.ts";
import type { JoinSide } from "./side.ts";

/** The rows that a push retracts from one side of a key, or those that it adds. */
export interface Delta {
  readonly sign: 1 | -1;
  readonly rows: readonly SignedRow[];
  /** The same rows, to be searched by time. */
  readonly timeline: Timeline;
}

/** One side of a key during a push. Its rows were `kept` and the retracted ones, and will be `kept` and the added ones. */
export interface SideChange {
  readonly kept: Timeline | undefined;
  /** At most one of each sign. */
  readonly deltas: readonly Delta[];
}

export interface KeyChange {
  readonly left: SideChange;
  readonly right: SideChange;
}

/** Takes a key's retracted rows out of a side's state. `finishChange` puts the added ones in. */
export function beginChange({ state }: JoinSide, key: string, rows: readonly KeyedRow[] | undefined): SideChange {
  if (!rows) return { kept: state.read(key), deltas: [] };
  const kept = state.write(key, newestTime(rows));
  for (const row of rows) if (row.sign < 0) removeRow(kept, row);
  return { kept, deltas: deltasOf(rows) };
}

export function finishChange({ kept, deltas }: SideChange): void {
  for (const { sign, rows } of deltas) if (kept && sign > 0) for (const row of rows) insertRow(kept, row);
}

function deltasOf(changes: readonly SignedRow[]): Delta[] {
  const deltas: Delta[] = [];
  for (const sign of [-1, 1] as const) {
    const rows = changes.filter((row) => row.sign === sign).sort(compareRows);
    if (rows.length > 0)
      deltas.push({ sign, rows, timeline: { rows: sortedListOf(rows), count: rows.length, bytes: 0 } });
  }
  return deltas;
}

export function deltaOf({ deltas }: SideChange, sign: 1 | -1): Timeline | undefined {
  return deltas.find((delta) => delta.sign === sign)?.timeline;
}
