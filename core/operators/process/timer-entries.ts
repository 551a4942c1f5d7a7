import type { Row } from "../../base/schema/values.ts";
import { allTime } from "../../base/time/ranges.ts";
import { parseState, stateText } from "./state-text.ts";
import type { ProcessStep } from "./step.ts";

// A pending timer is an entry of its key's state. So it is saved with the call that set it, undone by a late record and
// rebuilt after a crash, just as the user's own entries are. In a step that has timers, the names of our entries begin with
// one `$`, and a user's name that begins with `$` gets a second.

export interface PendingTimer {
  readonly name: string;
  /** The time that it was set for. */
  readonly at: number;
  /** When it fires, which is `at` unless the call that set it was later. */
  readonly due: number;
  /** How many timers of the same instant led to it, each setting the next. It fires after them. */
  readonly round: number;
  /** Its key's columns. */
  readonly key: Row;
  /** Set if this is no timer of the user's, but a record that waits for the horizon. `name` is then the record's id. */
  readonly record?: Row;
}

const timerPrefix = "$timer ";

/** How many of a key's timers have set timers since its last record. */
export const chainEntry = "$chain";

export function userEntry(step: ProcessStep, name: string): string {
  return step.onTimer && name.startsWith("$") ? `$${name}` : name;
}

/** The user's name for an entry, or undefined if it is one of ours. */
export function userNameOf(step: ProcessStep, entry: string): string | undefined {
  if (!step.onTimer || !entry.startsWith("$")) return entry;
  return entry.startsWith("$$") ? entry.slice(1) : undefined;
}

/** A name as JSON in ASCII, which JavaScript, SQLite and DuckDB all sort alike. */
export function nameText(name: string): string {
  return JSON.stringify(name).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function timerEntry(name: string): string {
  return timerPrefix + nameText(name);
}

/** It sorts before the quote that begins a user's name, so that a waiting record comes before the timers of its time. */
const recordMark = "!";

export function entryOf({ name, record }: PendingTimer): string {
  return record ? timerPrefix + recordMark + name : timerEntry(name);
}

export function isTimerEntry(entry: string): boolean {
  return entry.startsWith(timerPrefix);
}

const timeDigits = 16;
const roundDigits = 4;
const orderDigits = timeDigits + roundDigits;

/** A time as text that sorts as the time does. */
export function timeText(time: number): string {
  return String(time - allTime.from).padStart(timeDigits, "0");
}

/** Divides text that begins with a `timeText`. */
export function splitTime(text: string): [time: number, rest: string] {
  return [Number(text.slice(0, timeDigits)) + allTime.from, text.slice(timeDigits)];
}

export function roundText(round: number): string {
  return String(round).padStart(roundDigits, "0");
}

export function timerValue({ due, round, at, key, record }: PendingTimer): string {
  return timeText(due) + roundText(round) + stateText(record ? [at, key, record] : [at, key]);
}

export function parseTimer(entry: string, value: string): PendingTimer {
  const [due, rest] = splitTime(value);
  const [at, key, record] = parseState(rest.slice(roundDigits)) as [number, Row, Row?];
  const timer = { at, due, round: Number(rest.slice(0, roundDigits)), key };
  const name = entry.slice(timerPrefix.length);
  return record ? { ...timer, name: name.slice(recordMark.length), record } : { ...timer, name: JSON.parse(name) };
}

/** Text that sorts a key's timers in the order in which they fire: by time, then by round, and then by name. */
export function placeOf(entry: string, value: string): string {
  return value.slice(0, orderDigits) + entry.slice(timerPrefix.length);
}

export function entryAt(place: string): string {
  return timerPrefix + place.slice(orderDigits);
}
