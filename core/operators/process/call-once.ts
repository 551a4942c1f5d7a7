import { invalid, messageOf } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { Row } from "../../base/schema/values.ts";
import { parseIso, timestampRange } from "../../base/time/instant.ts";
import { refuseAsync } from "../common/evaluation/rejects.ts";
import type { KeyState } from "./key-state.ts";
import { parseState, stateText } from "./state-text.ts";
import type { ProcessStep, State } from "./step.ts";
import { chainEntry, entryOf, type PendingTimer, timerEntry, timerValue, userEntry } from "./timer-entries.ts";

/** A change to one state entry. Null means that there is no such entry. */
export type Write = { readonly name: string; readonly before: string | null; readonly after: string | null };

/** What one call of a function did. */
export interface CallMade<Emitted> {
  readonly rows: readonly Emitted[];
  readonly writes: readonly Write[];
  readonly thrown: string | null;
}

/** What a call is for: a record, or a timer that fires. A record that has waited has the entry that it waited in. */
export type Cause =
  { readonly record: Row; readonly time: number; readonly entry?: string } | { readonly timer: PendingTimer };

export interface RecordToCall {
  readonly record: Row;
  readonly time: number;
  readonly id: string;
}

type Writes = Map<string, string | null>;

/**
 * Calls `onEvent` for one record, or `onTimer` for one timer. The call's writes reach the key's state only if it returns,
 * so a call that throws changes nothing, except that its timer is spent.
 */
export function callOnce<Emitted>(
  step: ProcessStep,
  cause: Cause,
  entries: KeyState,
  convert: (emitted: unknown) => Emitted,
): CallMade<Emitted> {
  const call = new Call(step, cause, entries);
  const rows: Emitted[] = [];
  const emit = (emitted: unknown): void => void rows.push(convert(emitted));
  let returned: unknown;
  let thrown: string | null = null;
  try {
    if ("record" in cause) returned = step.onEvent(cause.record, call.state, emit);
    else {
      const { name, at, key } = cause.timer;
      returned = step.onTimer?.({ name, at: new Date(at), key: structuredClone(key) }, call.state, emit);
    }
  } catch (error) {
    thrown = "timer" in cause ? `Timer ${JSON.stringify(cause.timer.name)}: ${messageOf(error)}` : messageOf(error);
  }
  if (call.fault) throw call.fault;
  if (returned instanceof Promise) throw refuseAsync(returned, `process "${step.name}"`);
  if (thrown === null) return { rows, writes: applyWrites(call.writes, entries), thrown };
  return { rows: [], writes: applyWrites(spentTimer(cause), entries), thrown };
}

function spentTimer(cause: Cause): Writes {
  const writes: Writes = new Map();
  const entry = "timer" in cause ? entryOf(cause.timer) : cause.entry;
  return entry === undefined ? writes : writes.set(entry, null);
}

/** In place of a record's call: the record becomes a pending timer of its key, so that it is called in its turn. */
export function putOff(step: ProcessStep, { record, time, id }: RecordToCall, entries: KeyState): CallMade<never> {
  const timer = { name: id, at: time, due: time, round: 0, key: keyOf(step, record), record };
  return { rows: [], writes: applyWrites(new Map([[entryOf(timer), timerValue(timer)]]), entries), thrown: null };
}

/** The state as one call sees it: its key's entries, under the writes that it has made so far. */
class Call {
  readonly writes: Writes;
  /** A failing disk is not the record's fault, so it must not become a reject, even if the function catches it. */
  fault: unknown;
  readonly #step: ProcessStep;
  readonly #cause: Cause;
  readonly #entries: KeyState;
  /** The key's columns, for its timers. They are taken first, since the function may change its record. */
  readonly #key: Row | undefined;

  readonly state: State = {
    get: <T>(name: string): T | undefined => {
      const text = this.#read(this.#userEntryOf(name));
      return text === null ? undefined : (parseState(text) as T);
    },
    has: (name) => this.#read(this.#userEntryOf(name)) !== null,
    set: (name, value) => void this.writes.set(this.#userEntryOf(name), value === undefined ? null : stateText(value)),
    delete: (name) => void this.writes.set(this.#userEntryOf(name), null),
    setTimer: (name, at) => this.#setTimer(checkText(name, "A timer's name"), at),
    clearTimer: (name) => {
      const entry = timerEntry(checkText(name, "A timer's name"));
      if (this.#step.onTimer) this.writes.set(entry, null);
    },
  };

  constructor(step: ProcessStep, cause: Cause, entries: KeyState) {
    this.#step = step;
    this.#cause = cause;
    this.#entries = entries;
    this.writes = spentTimer(cause);
    if (!step.onTimer) return;
    this.#key = "timer" in cause ? cause.timer.key : keyOf(step, cause.record);
    if ("record" in cause) this.writes.set(chainEntry, null);
  }

  #userEntryOf(name: string): string {
    return userEntry(this.#step, checkText(name, "A state entry's name"));
  }

  #read(entry: string): string | null {
    if (this.writes.has(entry)) return this.writes.get(entry) ?? null;
    try {
      return this.#entries.get(entry);
    } catch (error) {
      this.fault = error;
      throw error;
    }
  }

  #setTimer(name: string, given: unknown): void {
    const key = this.#key;
    if (!key) {
      throw invalid(
        `Timer ${JSON.stringify(name)} was set, but process "${this.#step.name}" has no "onTimer".`,
        'Add "onTimer" beside "onEvent".',
      );
    }
    const at = parseTimerTime(name, given);
    const cause = this.#cause;
    const now = "timer" in cause ? cause.timer.due : cause.time;
    const round = "timer" in cause && at <= now ? cause.timer.round + 1 : 0;
    if ("timer" in cause) this.#countChained(round);
    this.writes.set(timerEntry(name), timerValue({ name, at, due: Math.max(at, now), round, key }));
  }

  /** Timers that set timers could go on for ever. The counts are part of the state, so every replay stops at the same one. */
  #countChained(round: number): void {
    if (round > limits.timerRoundsMax) {
      throw invalid(
        `Timers have set timers ${limits.timerRoundsMax} times over without time moving on.`,
        'Set the next one for a time after "at".',
      );
    }
    const count = Number(this.#read(chainEntry)) + 1;
    if (count > limits.chainedTimersMax) {
      throw invalid(
        `This key's timers have set ${limits.chainedTimersMax} timers since its last record.`,
        "Stop setting them once a key has gone quiet, or set them further apart.",
      );
    }
    this.writes.set(chainEntry, String(count));
  }
}

function keyOf({ keys }: ProcessStep, record: Row): Row {
  const copy = (value: unknown): unknown => (typeof value === "object" ? structuredClone(value) : value);
  return Object.fromEntries(keys.map((name) => [name, copy(record[name])]));
}

function parseTimerTime(name: string, given: unknown): number {
  const plain = given instanceof Date ? given.getTime() : given;
  const time = typeof plain === "string" ? parseIso(plain) : plain;
  if (typeof time === "number" && time >= timestampRange.from && time < timestampRange.to) return Math.floor(time);
  throw invalid(
    `Timer ${JSON.stringify(name)} is set for ${String(given)}, which is not a time.`,
    "Give a Date, epoch milliseconds or ISO 8601 text, in the years 1 to 9999.",
  );
}

/** Applies a call's writes to its key's state. It gives those that changed a value, with the old value for undoing. */
function applyWrites(writes: Writes, entries: KeyState): Write[] {
  const saved: Write[] = [];
  for (const [name, after] of writes) {
    const before = entries.get(name);
    if (before === after) continue;
    entries.set(name, after);
    saved.push({ name, before, after });
  }
  return saved;
}

/** The name comes from the user's function, which may not be type-checked. */
function checkText(name: string, what: string): string {
  if (typeof name === "string") return name;
  throw invalid(`${what} is ${String(name)}, which is not text.`, "Convert it with String().");
}
