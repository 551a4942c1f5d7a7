import { limits } from "../../base/limits.ts";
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
 * the first, which undoes them. DuckDB can't sort or group wide text in little memory, so the writes are chosen by row
 * number, and their values are then read a page at a time.
 */
export async function restoreState(
  sql: Session,
  step: ProcessStep,
  cache: StateCache,
  calls: Relation,
  end: "before" | "after",
): Promise<void> {
  const writes = await sql.table(writesOf(calls, end));
  const pick = end === "before" ? "min" : "max";
  const chosen = await sql.table(
    `(SELECT ${pick}((_time, _id, rowid))[3] AS n FROM ${writes.name} GROUP BY key, name ORDER BY n)`,
  );
  let state: KeyState | undefined;
  for (let from = 0; from < writes.rows; from += limits.wideGroupRows) {
    const inPage = (number: string): string => `${number} >= ${from} AND ${number} < ${from + limits.wideGroupRows}`;
    const page = await sql.rows(`SELECT key, name, value FROM ${writes.name}
      WHERE ${inPage("rowid")} AND rowid IN (SELECT n FROM ${chosen.name} WHERE ${inPage("n")})`);
    for (const [key, name, value] of page) {
      if (state?.key !== String(key)) {
        state?.flush();
        state = new KeyState(step, cache, String(key));
      }
      state.set(String(name), value === null ? null : String(value));
    }
    // Values can be wide, so no more than a page of them waits in memory.
    state?.flush();
  }
}

/** Rebuilds what a cache knows of the timers that have been called: the last of them, and those that a horizon holds back. */
export async function restoreTimerCalls(
  sql: Session,
  cache: StateCache,
  calls: Relation,
  horizon: number,
): Promise<void> {
  const ofTimers = `${calls} WHERE ${isTimerCallSql}`;
  const [[last = Number.NaN] = []] = await sql.numbers(`SELECT max(_time) // 1000 FROM ${ofTimers}`);
  if (Number.isNaN(last)) return;
  noteTimerCall(cache, last);
  const held = await sql.table(`(SELECT _time // 1000 AS ms, key FROM ${ofTimers} AND _time >= ${micros(horizon)})`);
  for await (const page of sql.pages(held, ["ms", "key"]))
    for (const [time, key] of page) holdCall(cache, Number(time), String(key));
}
