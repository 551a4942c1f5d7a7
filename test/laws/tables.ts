import { t, table } from "continuum-pipeline";
import type { Decoded, Format } from "../../core/ports/format.ts";
import type { LoggedRecord } from "../reference/items.ts";
import type { Table } from "../reference/tables.ts";
import { type Arrival, type History, tableNames } from "./histories.ts";

/** A version with this `v` removes its row. */
const deletedValue = 5;

export function referenceTable(name: string): Table {
  return { name, key: "k", deleted: (row) => row.v === deletedValue, isCaptured: name === "captured" };
}

/** Each message is just what a format makes of one. */
const capturedChanges: Format = {
  kind: "format",
  identity: "captured changes",
  capturesChanges: true,
  decode: async (messages) => messages.map(({ value }): Decoded => JSON.parse(Buffer.from(value).toString())),
};

export function tablesOf({ scale: [, tick], lateness }: History, options = {}) {
  return tableNames.map((name) => {
    const { isCaptured } = referenceTable(name);
    const at = isCaptured ? t.timestamp().fromTimestamp() : t.timestamp();
    return table(name, {
      columns: { at, k: t.string(), v: t.int().nullable(), u: t.int() },
      key: "k",
      time: "at",
      lateness: `${lateness * tick}ms`,
      deleted: (row) => row.v.eq(deletedValue),
      ...(isCaptured && { format: capturedChanges }),
      ...options,
    });
  });
}

type Content = Pick<LoggedRecord, "stream" | "time" | "row" | "change" | "unchanged">;

/** What the reference is told of an arrival, but for its position. */
export function contentOf([stream, , tick, k, v, change]: Arrival, time: number): Content {
  const at = new Date(time);
  if (!tableNames.includes(stream as never)) return { stream, time, row: { at, k, v } };
  const key = k ?? "z";
  if (change === "truncate") return { stream, time, row: {}, change };
  if (change === "tombstone" || change === "delete") return { stream, time, row: { k: key }, change };
  const row = { at, k: key, v, u: Math.abs(tick) % 4 };
  if (change === undefined || change === "snapshot") return { stream, time, row, change };
  const given = Object.entries(row).filter(([name]) => !change.includes(name as never));
  return { stream, time, row: Object.fromEntries(given), unchanged: change };
}

/** What the log is given for it. */
export function messageOf({ stream, time, row, change, unchanged }: Content) {
  if (change === "tombstone") return { key: row.k as string, value: null, loggedAt: time };
  if (!referenceTable(stream).isCaptured) return { value: JSON.stringify(row) };
  const decoded: Decoded = {
    json: change === "delete" ? "" : JSON.stringify(row),
    ...(change === "delete" && { key: JSON.stringify(row) }),
    change: { kind: change ?? "write", at: time, unchanged },
  };
  return { value: JSON.stringify(decoded) };
}
