import { firstItemFrom, lastItemBefore } from "../../base/live/sorted-list.ts";
import { compareRows, type LiveRow } from "../../base/live/values.ts";
import { type Range, union } from "../../base/time/ranges.ts";
import { checkPushSize } from "../common/live/live-operator.ts";
import { firstRowDuring, lastRowDuring, rowsDuring, type Timeline } from "../common/state/timeline.ts";
import { deltaOf, type SideChange } from "./key-change.ts";
import type { PairSign } from "./live-condition.ts";

/** How the rows of one side look for partners on the other. */
export interface Search {
  readonly beforeMs: number;
  readonly afterMs: number;
  /** The partner that a row wants. With "any", all that matters is whether it has one. */
  readonly wants: "first" | "latest" | "any";
  /** Undefined if every row in range is a partner. */
  readonly passes: ((own: LiveRow, other: LiveRow, sign: PairSign) => boolean) | undefined;
}

/** The times at which a row's partners can be. */
export function rangeOf({ beforeMs, afterMs }: Search, { time }: LiveRow): Range {
  return { from: time - beforeMs, to: time + afterMs + 1 };
}

/** The times of the rows whose partner a row of the other side can be. */
function reachedBy({ beforeMs, afterMs }: Search, { time }: LiveRow): Range {
  return { from: time - afterMs, to: time + beforeMs + 1 };
}

/** Visits each pair in range that a push adds or retracts, whether or not it passes the condition. */
export function forChangedPairs(
  search: Search,
  own: SideChange,
  other: SideChange,
  visit: (own: LiveRow, other: LiveRow, sign: 1 | -1) => void,
): void {
  for (const { sign, rows } of own.deltas) {
    for (const partners of [other.kept, deltaOf(other, sign)])
      for (const row of rows)
        for (const partner of rowsDuring(partners, rangeOf(search, row))) visit(row, partner, sign);
  }
  for (const { sign, rows } of other.deltas)
    for (const partner of rows)
      for (const row of rowsDuring(own.kept, reachedBy(search, partner))) visit(row, partner, sign);
}

/** Visits each row that comes or goes, with the partner that it wants, and each row whose choice changes, with both. */
export function forChangedPicks(
  search: Search,
  own: SideChange,
  other: SideChange,
  visit: (own: LiveRow, partner: LiveRow | undefined, sign: 1 | -1) => void,
): void {
  for (const { sign, rows } of own.deltas) {
    const changed = deltaOf(other, sign);
    for (const row of rows)
      visit(row, better(search, pickIn(search, other.kept, row, sign), pickIn(search, changed, row, sign)), sign);
  }
  for (const row of keptRowsReached(search, own, other)) {
    const lost = pickIn(search, deltaOf(other, -1), row, -1);
    const gained = pickIn(search, deltaOf(other, 1), row, 1);
    if (!lost && !gained) continue;
    const kept = pickIn(search, other.kept, row, 0);
    const before = better(search, kept, lost);
    const after = better(search, kept, gained);
    if (search.wants === "any" ? !before === !after : before === after) continue;
    visit(row, before, -1);
    visit(row, after, 1);
  }
}

/** The unchanged rows whose choice the other side's changes can affect. */
function keptRowsReached(search: Search, own: SideChange, other: SideChange): LiveRow[] {
  if (!own.kept || other.deltas.length === 0) return [];
  const ranges = other.deltas.flatMap(({ rows }) => rows.map((row) => timesAffected(search, other.kept, row)));
  const reached = union(ranges).flatMap((range) => rowsDuring(own.kept, range));
  checkPushSize(reached.length);
  return reached;
}

/**
 * Of the times that a changed row reaches, those at which none of its unchanged neighbours is as good a partner. This
 * keeps the work for one record from growing with its key's history, when `within` has no end.
 */
function timesAffected(search: Search, kept: Timeline | undefined, changed: LiveRow): Range {
  const { from, to } = reachedBy(search, changed);
  if (!kept || search.passes) return { from, to };
  const previous = search.wants !== "latest" && lastItemBefore(kept.rows, ({ time }) => time < changed.time);
  const next = search.wants !== "first" && firstItemFrom(kept.rows, ({ time }) => time <= changed.time);
  return {
    from: previous ? Math.max(from, reachedBy(search, previous).to) : from,
    to: next ? Math.min(to, reachedBy(search, next).from) : to,
  };
}

/** The partner that a row wants among some rows of the other side. `sign` is that of the pairs that they make. */
function pickIn(search: Search, others: Timeline | undefined, row: LiveRow, sign: PairSign): LiveRow | undefined {
  if (!others) return undefined;
  const range = rangeOf(search, row);
  const goesBack = search.wants === "latest";
  let candidate = (goesBack ? lastRowDuring : firstRowDuring)(others, range);
  while (candidate && search.passes && !search.passes(row, candidate, sign)) {
    const failed = candidate;
    const next = goesBack
      ? lastItemBefore(others.rows, (other) => compareRows(other, failed) < 0)
      : firstItemFrom(others.rows, (other) => compareRows(other, failed) <= 0);
    candidate = next && next.time >= range.from && next.time < range.to ? next : undefined;
  }
  return candidate;
}

function better({ wants }: Search, a: LiveRow | undefined, b: LiveRow | undefined): LiveRow | undefined {
  if (!a || !b) return a ?? b;
  const isEarlier = compareRows(a, b) < 0;
  return isEarlier === (wants === "latest") ? b : a;
}
