import assert from "node:assert/strict";
import { conflict } from "../../core/base/errors.ts";
import { bag } from "../laws/agreement.ts";

/** A table that stores its cursor with its rows, as `postgresSink` does. */
function tableSink() {
  const table = new Map();
  let stored: string | undefined;
  return {
    options: { statuses: true },
    cursor: () => stored,
    apply({ cursor, previous, reset, changes, statuses }) {
      if (previous !== stored) throw conflict("The table has been written by another process.");
      stored = cursor;
      if (reset) table.clear();
      for (const change of changes) {
        if (change.kind === "delete") table.delete(change.id);
        else table.set(change.id, change);
      }
      for (const { from, to, status } of statuses)
        for (const { time, row } of table.values()) if (from <= time && time < to) row._status = status;
    },
    check: (rows) => assert.deepEqual(bag([...table.values()].map(({ row }) => row)), bag(rows), "the table's rows"),
  };
}

/** What an effect hears: settled rows, at least once. */
function settledSink() {
  const heard = [];
  const texts = (rows) => bag(rows.map(({ _status, ...row }) => row));
  return {
    options: { when: "complete" },
    apply: ({ changes }) => void heard.push(...changes),
    check(rows, { isFinal }) {
      const given = texts(heard.map(({ id, row }) => row ?? { deleted: id }));
      const unheard = texts(rows.filter((row) => row._status === "complete")).filter((row) => !given.includes(row));
      assert.deepEqual(unheard, [], "complete rows that the sink was never given");
      const final = new Set(texts(rows));
      const premature = given.filter((row) => !final.has(row));
      if (isFinal) assert.deepEqual(premature, [], "rows that were given as settled, and changed");
    },
  };
}

export const sinks = { table: tableSink, settled: settledSink };
