import { limits } from "../../base/limits.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { StateCache } from "../../ports/state-cache.ts";
import type { Session } from "../../sql/session.ts";
import { micros, type Relation } from "../../sql/text.ts";
import { writesOf } from "./calls.ts";
import { KeyState } from "./key-state.ts";
import type { ProcessStep } from "./step.ts";
import { isTimerCallSql } from "./timer-ids.ts";
import { holdCall, noteTimerCall } from "./timer-queue.ts";

/**
 * Sets each state entry that some calls wrote: to its value after the last of them, which rebuilds the state, or before
 * the first, which undoes them.
 */
export async function restoreState(
  sql: Session,
  step: ProcessStep,
  cache: StateCache,
  calls: Relation,
  end: "before" | "after",
): Promise<void> {
  const { writes, chosen } = await chooseWrites(sql, calls, end);
  for (let from = 0; from < writes.rows; from += limits.wideGroupRows) {
    const inPage = (number: string): string => `${number} >= ${from} AND ${number} < ${from + limits.wideGroupRows}`;
    const page = await sql.rows(`SELECT key, name, value FROM ${writes.name}
      WHERE ${inPage("rowid")} AND rowid IN (SELECT n FROM ${chosen.name} WHERE ${inPage("n")})`);
    loadEntries(step, cache, page);
  }
}

/** The entries that some calls leave, as `key`, `name` and `value`. */
export async function entriesAfter(sql: Session, calls: Relation): Promise<Relation> {
  const { writes, chosen } = await chooseWrites(sql, calls, "after");
  return `(SELECT key, name, value FROM ${writes.name} WHERE value IS NOT NULL AND rowid IN (FROM ${chosen.name}))`;
}

/** DuckDB can't sort or group wide text in little memory, so each entry's first or last write is chosen by its row number. */
async function chooseWrites(sql: Session, calls: Relation, end: "before" | "after") {
  const writes = await sql.table(writesOf(calls, end));
  const pick = end === "before" ? "min" : "max";
  const chosen = await sql.table(
    `(SELECT ${pick}((_time, _id, rowid))[3] AS n FROM ${writes.name} GROUP BY key, name ORDER BY n)`,
  );
  return { writes, chosen };
}

/** Writes rows of `key`, `name` and `value` to a cache. */
export function loadEntries(step: ProcessStep, cache: StateCache, rows: readonly (readonly unknown[])[]): void {
  let state: KeyState | undefined;
  for (const [key, name, value] of rows) {
    if (state?.key !== String(key)) {
      state?.flush();
      state = new KeyState(step, cache, String(key));
    }
    state.set(String(name), value === null ? null : String(value));
  }
  state?.flush();
}

/** Rebuilds what a cache knows of the timers that have been called: the last of them, and those that a horizon holds back. */
export async function restoreTimerCalls(
  sql: Session,
  cache: StateCache,
  calls: Relation,
  horizon: number,
): Promise<void> {
  noteTimerCall(cache, await lastTimerCall(sql, calls));
  const held = await sql.table(
    `(SELECT _time // 1000 AS ms, key FROM ${calls} WHERE ${isTimerCallSql} AND _time >= ${micros(horizon)})`,
  );
  for await (const page of sql.pages(held, ["ms", "key"]))
    for (const [time, key] of page) holdCall(cache, Number(time), String(key));
}

/** The time of the last timer among some calls, or the start of time. */
export async function lastTimerCall(sql: Session, calls: Relation): Promise<number> {
  const [[last = allTime.from] = []] = await sql.numbers(
    `SELECT coalesce(max(_time) // 1000, ${allTime.from}) FROM ${calls} WHERE ${isTimerCallSql}`,
  );
  return last;
}
