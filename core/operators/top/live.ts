import type { SortedList } from "../../base/live/sorted-list.ts";
import { insertSorted, itemAt, itemsFrom, removeSorted } from "../../base/live/sorted-list.ts";
import type { LiveRow, SignedRow, Value } from "../../base/live/values.ts";
import { bytesOfRow } from "../../base/live/values.ts";
import type { Range } from "../../base/time/ranges.ts";
import { columnNode } from "../../plan/expressions/row-ref.ts";
import { rowMarks } from "../../sql/changes.ts";
import { assignWindows } from "../common/evaluation/windows.ts";
import { Keying } from "../common/live/keying.ts";
import type { WindowReducer } from "../common/live/window-reducer.ts";
import { bestRows, hasWindowOfItsOwn, rankOrder } from "./ranking.ts";
import type { TopStep } from "./step.ts";

/** A window and group's rows, best first. */
interface Ranked {
  readonly rows: SortedList<LiveRow>;
  count: number;
  bytes: number;
}

/** If no row can be retracted, one that has dropped out of the best can never return, and so only the best are kept. */
export function topReducer(step: TopStep, mayRetract: boolean): WindowReducer<Ranked> {
  const { columns } = step.input;
  const inputNames = Object.keys(columns);
  const keying = new Keying(step.input, step.keys, [...inputNames.map((name) => columnNode(columns, name)), step.by]);
  const order = rankOrder(step);
  const outputOf = outputMaker(step);

  const start = (): Ranked => ({ rows: [], count: 0, bytes: 0 });
  const add = (ranked: Ranked, row: LiveRow, sign: 1 | -1): void => {
    if (sign > 0) insertSorted(ranked.rows, row, order);
    else if (!removeSorted(ranked.rows, row, order)) return;
    ranked.count += sign;
    ranked.bytes += sign * bytesOfRow(row);
    if (!mayRetract && ranked.count > step.count) add(ranked, itemAt(ranked.rows, -1) as LiveRow, -1);
  };

  return {
    keying,
    start,
    add,
    emit({ rows }, window, _key, sign, into) {
      let left = step.count;
      for (const row of itemsFrom(
        rows,
        () => false,
        () => left-- > 0,
      ))
        into.add(outputOf(row, window, sign));
    },
    bytesOf: ({ bytes }) => bytes,
    reducedColumns: keying.columns,
    async reduce({ task }, input) {
      const windowed = await assignWindows(task.sql, step, input, "_time");
      return keying.sql(mayRetract ? windowed : bestRows(step, windowed), ["_start", "_end", ...rowMarks]);
    },
    absorb(ranked = start(), row) {
      add(ranked, row, 1);
      return ranked;
    },
  };
}

/** Turns one of a window's best rows into the step's own. */
function outputMaker(step: TopStep): (row: LiveRow, window: Range, sign: 1 | -1) => SignedRow {
  const addsWindow = hasWindowOfItsOwn(step);
  const inputNames = Object.keys(step.input.columns);
  const readers = Object.keys(step.columns).map((name): ((row: LiveRow, window: Range) => Value) => {
    if (addsWindow && name === "windowStart") return (_, window) => window.from;
    if (addsWindow && name === "windowEnd") return (_, window) => window.to;
    const position = inputNames.indexOf(name);
    return ({ values }) => values[position] ?? null;
  });
  return (row, window, sign) => ({
    values: readers.map((read) => read(row, window)),
    time: window.from,
    id: addsWindow ? `${row.id}@${window.from}` : row.id,
    sign,
  });
}
