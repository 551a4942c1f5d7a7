import { limits } from "../limits.ts";
import type { Schema } from "../schema/data-type.ts";
import { coarsenRanges } from "../time/buckets.ts";
import type { Ranges } from "../time/ranges.ts";
import { contains } from "../time/ranges.ts";
import type { LiveRow, SignedRow, Value } from "./values.ts";
import { isSameValue } from "./values.ts";

/** Rows that are at most this far apart are treated as one stretch of time. */
const oneStretchMs = 60_000;

/** A stateful step takes an update's old row out before it puts the new one in. */
export function retractionsFirst<R extends SignedRow>(rows: readonly R[]): readonly R[] {
  if (rows.every(({ sign }) => sign > 0)) return rows;
  return [...rows.filter(({ sign }) => sign < 0), ...rows.filter(({ sign }) => sign > 0)];
}

/** The times of some rows, in few ranges. One late row doesn't bring in the month between it and the others. */
export function timesOfRows(rows: readonly Pick<LiveRow, "time">[]): Ranges {
  let from = Infinity;
  let to = -Infinity;
  for (const { time } of rows) {
    from = Math.min(from, time);
    to = Math.max(to, time + 1);
  }
  if (to - from <= oneStretchMs) return rows.length > 0 ? [{ from, to }] : [];
  const instants = rows.map(({ time }) => ({ from: time, to: time + 1 }));
  return coarsenRanges(instants, limits.timeBucketsMax);
}

/** What a run of changes has done to one id. */
interface NetChange {
  readonly before: SignedRow | undefined;
  after: SignedRow | undefined;
}

/** Adds changes up, so that only each id's first and last rows remain. */
export class NetChanges {
  readonly #byId = new Map<string, NetChange>();

  get size(): number {
    return this.#byId.size;
  }

  /** One id's changes must come in the order in which they happened. */
  add(row: SignedRow): void {
    const after = row.sign > 0 ? row : undefined;
    const change = this.#byId.get(row.id);
    if (change) change.after = after;
    else this.#byId.set(row.id, { before: after ? undefined : row, after });
  }

  /** Adds the changes of one push. */
  addAll(rows: readonly SignedRow[]): this {
    for (const row of retractionsFirst(rows)) this.add(row);
    return this;
  }

  /** A retraction and an addition for each row that has changed. */
  rows(): SignedRow[] {
    const rows: SignedRow[] = [];
    for (const change of this.#byId.values()) {
      if (isNoChange(change)) continue;
      if (change.before) rows.push(change.before);
      if (change.after) rows.push(change.after);
    }
    return rows;
  }

  /** The same as a patch, in which an addition replaces the row with its id, and a retraction deletes it. */
  patch(): SignedRow[] {
    const rows: SignedRow[] = [];
    for (const change of this.#byId.values()) if (!isNoChange(change)) rows.push(rowOf(change));
    return rows;
  }

  /** Removes the changes at some times, and gives their patch. */
  take(times: Ranges): SignedRow[] {
    const rows: SignedRow[] = [];
    for (const [id, change] of this.#byId) {
      const row = change.after ?? change.before;
      if (row && !contains(times, row.time)) continue;
      this.#byId.delete(id);
      if (!isNoChange(change)) rows.push(rowOf(change));
    }
    return rows;
  }
}

function isNoChange({ before, after }: NetChange): boolean {
  return before && after ? before.time === after.time && isSameValue(before.values, after.values) : before === after;
}

function rowOf({ before, after }: NetChange): SignedRow {
  return (after ?? before) as SignedRow;
}

/** Puts values, whose columns have these names, in the order of a schema. They must include each of its columns. */
export function rearranger(from: readonly string[], to: Schema): (values: readonly Value[]) => readonly Value[] {
  const positions = Object.keys(to).map((name) => from.indexOf(name));
  const isSame = positions.length === from.length && positions.every((position, at) => position === at);
  return isSame ? (values) => values : (values) => positions.map((position) => values[position] ?? null);
}
