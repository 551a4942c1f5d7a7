import { limits } from "../../base/limits.ts";
import type { StateCache } from "../../ports/state-cache.ts";
import type { Session } from "../../sql/session.ts";
import type { Relation } from "../../sql/text.ts";
import { writesOf } from "./calls.ts";

/**
 * Sets each state entry that some calls wrote: to its value after the last of them, which rebuilds the state, or before
 * the first, which undoes them. DuckDB can't sort or group wide text in little memory, so the writes are chosen by row
 * number, and their values are then read a page at a time.
 */
export async function restoreState(
  sql: Session,
  cache: StateCache,
  calls: Relation,
  end: "before" | "after",
): Promise<void> {
  const writes = await sql.table(writesOf(calls, end));
  const pick = end === "before" ? "min" : "max";
  const chosen = await sql.table(
    `(SELECT ${pick}((_time, _id, rowid))[3] AS n FROM ${writes.name} GROUP BY key, name ORDER BY n)`,
  );
  for (let from = 0; from < writes.rows; from += limits.wideGroupRows) {
    const inPage = (number: string): string => `${number} >= ${from} AND ${number} < ${from + limits.wideGroupRows}`;
    const page = await sql.rows(`SELECT key, name, value FROM ${writes.name}
      WHERE ${inPage("rowid")} AND rowid IN (SELECT n FROM ${chosen.name} WHERE ${inPage("n")})`);
    for (const [key, name, value] of page) cache.set(String(key), String(name), value === null ? null : String(value));
  }
}
