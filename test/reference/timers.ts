import { groupsOf, type Item, inOrder, type Mark, type Reject, type Row } from "./items.ts";
import type { KeyState } from "./row-steps.ts";

export interface TimerState extends KeyState {
  setTimer(name: string, at: number): void;
  clearTimer(name: string): void;
}

type Emit = (row: Row) => void;

export interface Handlers {
  /** The step's name. */
  readonly name: string;
  /** The engine's function finds the time in its record, and this one is told it. */
  onEvent(row: Row, state: TimerState, emit: Emit, time: number): void;
  onTimer(timer: { name: string; at: Date; key: Row }, state: TimerState, emit: Emit): void;
}

interface Timer {
  readonly name: string;
  readonly at: number;
  readonly due: number;
  readonly round: number;
}

/**
 * Runs each key's records and timers in time order. A timer runs before any later record of its key, but its rows and its
 * reject count only if it is before the horizon.
 */
export function processWithTimers(
  items: readonly Item[],
  keys: readonly string[],
  handlers: Handlers,
  horizon: number,
  rejects: Reject[],
): Item[] {
  return [...groupsOf(items, keys).values()].flatMap((group) => {
    const key = Object.fromEntries(keys.map((name) => [name, group[0].row[name]]));
    const output: Item[] = [];
    let saved = { entries: new Map<string, unknown>(), timers: new Map<string, Timer>() };

    const call = (time: number, marks: readonly Mark[], cause: Item | Timer): void => {
      const { entries, timers } = structuredClone(saved);
      const state: TimerState = {
        get: <T>(name: string) => structuredClone(entries.get(name)) as T | undefined,
        set: (name, value) => void entries.set(name, structuredClone(value)),
        has: (name) => entries.has(name),
        delete: (name) => void entries.delete(name),
        setTimer(name, at) {
          const round = "round" in cause && at <= time ? cause.round + 1 : 0;
          timers.set(name, { name, at, due: Math.max(at, time), round });
        },
        clearTimer: (name) => void timers.delete(name),
      };
      const rows: Row[] = [];
      const emit: Emit = (row) => void rows.push(row);
      const counts = "row" in cause || time < horizon;
      try {
        if ("row" in cause) handlers.onEvent(cause.row, state, emit, time);
        else handlers.onTimer({ name: cause.name, at: new Date(cause.at), key }, state, emit);
      } catch (error) {
        if (counts) rejects.push({ time, reason: (error as Error).message });
        return;
      }
      saved = { entries, timers };
      for (const [index, row] of counts ? rows.entries() : [])
        output.push({ time, row, marks: [...marks, { kind: "output", values: [index] }] });
    };

    const fireBefore = (end: number): void => {
      for (;;) {
        const [first] = [...saved.timers.values()].sort(
          (a, b) => a.due - b.due || a.round - b.round || (a.name < b.name ? -1 : 1),
        );
        if (!first || first.due >= end) return;
        saved.timers.delete(first.name);
        // No order is promised between the timers of two keys or steps, so each has a kind of mark of its own.
        call(
          first.due,
          [{ kind: `${handlers.name} ${JSON.stringify(key)}`, values: [first.due, first.round, first.name] }],
          first,
        );
      }
    };

    for (const item of inOrder(group)) {
      fireBefore(item.time);
      call(item.time, item.marks, item);
    }
    fireBefore(horizon);
    return output;
  });
}
