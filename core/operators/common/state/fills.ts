import { rowsWithin } from "../../../base/time/buckets.ts";
import type { Ranges } from "../../../base/time/ranges.ts";
import { allTime, since, stretch, subtract, union } from "../../../base/time/ranges.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import { sourceBuckets } from "../../../catalog/source-buckets.ts";
import { streamIn } from "../../../catalog/stream/read.ts";
import { sourcesOf } from "../analysis/tree.ts";
import type { SavedIndex } from "./indexed-rows.ts";
import { IndexedRows } from "./indexed-rows.ts";
import type { StateShape } from "./state-shape.ts";

/** The rows that DuckDB gave for some times. At those times they replace whatever an entry held before. */
export interface Fill {
  /** Rises with each fill, so that an entry can note which it has taken in. */
  readonly serial: number;
  readonly times: Ranges;
  readonly index: IndexedRows;
}

export interface SavedFills {
  readonly known: Ranges;
  readonly serial: number;
  readonly fills: readonly (Omit<Fill, "index"> & { readonly index: SavedIndex })[];
}

/** A lookup may read every fill. Past this many, all but the largest few are dropped, and come back as one. */
const fillsMax = 32;
const fillsKept = 8;

/** The times at which an operator's state is right, and the fills that have made it so. */
export class Fills {
  /** State that includes no record is right at all times. */
  known: Ranges = [allTime];
  serial = 0;
  /** Oldest first. No two have a time in common. */
  all: readonly Fill[] = [];

  add(times: Ranges, index: IndexedRows): void {
    this.all = [...this.all, { serial: ++this.serial, times, index }];
    this.known = union(this.known, times);
  }

  /** The state is no longer right at some times. Entries may still hold rows there, which the next fill replaces. */
  forget(times: Ranges): void {
    this.known = subtract(this.known, times);
    const narrowed = this.all.map((fill) => ({ ...fill, times: subtract(fill.times, times) }));
    for (const fill of narrowed) if (fill.times.length === 0) fill.index.close();
    this.all = narrowed.filter((fill) => fill.times.length > 0);
  }

  forgetSmallestIfMany(): void {
    if (this.all.length <= fillsMax) return;
    const smallest = this.all.toSorted((a, b) => b.index.bytes - a.index.bytes).slice(fillsKept);
    this.forget(union(...smallest.map(({ times }) => times)));
  }

  get heapBytes(): number {
    return this.all.reduce((sum, { index }) => sum + index.heapBytes, 0);
  }

  get diskBytes(): number {
    return this.all.reduce((sum, { index }) => sum + (index.isOnDisk ? index.bytes : 0), 0);
  }

  /** Only while `diskBytes` is zero. */
  save(): SavedFills {
    const fills = this.all.map((fill) => ({ ...fill, index: fill.index.save() as SavedIndex }));
    return { known: this.known, serial: this.serial, fills };
  }

  restore({ known, serial, fills }: SavedFills): void {
    this.known = known;
    this.serial = serial;
    this.all = fills.map((fill) => ({ ...fill, index: IndexedRows.restore(fill.index) }));
  }
}

/** Records after the head are filled with it if they are this few, so that each new window needs no fill of its own. */
const recordsAheadMax = 10_000;
/** A fill of timelines begins earlier than is needed by this share of the need, so that each slightly later record needs none. */
const lookBackShare = 0.1;

/** The times to fill, when an operator needs some and doesn't know all of them. */
export function timesToFill(
  snapshot: Snapshot,
  { source, isOfOneTime }: Pick<StateShape<unknown>, "source" | "isOfOneTime">,
  needed: Ranges,
  known: Ranges,
): Ranges {
  const share = isOfOneTime ? 0 : lookBackShare;
  const padded = stretch(needed, ({ from, to }) => ({ from: from - Math.floor((to - from) * share), to }));
  const end = needed.at(-1)?.to ?? allTime.to;
  const streams = sourcesOf(source);
  const reachesHead = streams.every((name) => streamIn(snapshot, name).newest < end);
  const recordsAhead = streams.reduce((sum, name) => sum + rowsWithin(sourceBuckets(snapshot, name), since(end)), 0);
  return subtract(reachesHead && recordsAhead <= recordsAheadMax ? union(padded, since(end)) : padded, known);
}
