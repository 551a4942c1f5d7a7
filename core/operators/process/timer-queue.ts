import { firstNotBefore } from "../../base/live/sorted-list.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { TimerMarks } from "../../catalog/job/entries.ts";
import type { StateCache } from "../../ports/state-cache.ts";
import { splitTime, timeText } from "./timer-entries.ts";

// These are indexes of a step's timers. They are in its cache on disk, and so are committed, rolled back and rebuilt with
// its state. Finding what is due reads only what is due, however many timers are pending.

/**
 * Keys by time. "due" has each key at its first pending timer. "held" has it at each timer that was called ahead of the
 * horizon, since a later record of the key needed the state after it, and whose rows wait for the horizon.
 */
type Queue = "due" | "held";

/** How many members of a set are read at a time. */
const pageSize = 256;

function firstTimeIn(cache: StateCache, queue: Queue): number {
  const [first] = cache.firstMembers(queue, 1);
  return first === undefined ? allTime.to : splitTime(first)[0];
}

/** The time of the first timer that the horizon has yet to pass, or the end of time. */
export function nextTimerIn(cache: StateCache): number {
  return Math.min(firstTimeIn(cache, "due"), firstTimeIn(cache, "held"));
}

/** Takes the members before a time out of a queue, oldest first. */
export function* takeBefore(cache: StateCache, queue: Queue, end: number): Iterable<[time: number, key: string]> {
  // Most calls find nothing, so the first page is one member.
  for (let count = 1; ; count = Math.min(2 * count, pageSize)) {
    const members = cache.firstMembers(queue, count);
    if (members.length === 0) return;
    for (const member of members) {
      const [time, key] = splitTime(member);
      if (time >= end) return;
      cache.removeMember(queue, member);
      yield [time, key];
    }
  }
}

/** It stays in the queue if the call is undone, and then releases nothing. */
export function holdCall(cache: StateCache, time: number, key: string): void {
  cache.addMember("held", timeText(time) + key);
}

/** No key's text is empty, so this entry is the whole step's. */
const lastEntry = ["", "last"] as const;

function lastCallIn(cache: StateCache): number {
  return Number(cache.get(...lastEntry) ?? allTime.from);
}

export function noteTimerCall(cache: StateCache, time: number): void {
  if (time > lastCallIn(cache)) cache.set(...lastEntry, String(time));
}

export function timerMarksIn(cache: StateCache): TimerMarks {
  return { next: nextTimerIn(cache), last: lastCallIn(cache) };
}

const nearEntry = "$near";

/** A key keeps up to twice this many timers in its one entry. */
const nearCount = 16;

/**
 * The order of one key's pending timers, each as `placeOf` writes it. Most keys have a few, so the first ones are in one
 * entry, which costs no statement to change. Any others are in a set of the key's own.
 */
export class KeyTimers {
  readonly #cache: StateCache;
  readonly #key: string;
  #near: string[];
  /** All timers before this place are near, and all others are in the set. Null if the set is empty. */
  #farFrom: string | null;
  /** The key's member of the queue of due keys. */
  #queued: string | undefined;
  #hasChanged = false;

  constructor(cache: StateCache, key: string) {
    this.#cache = cache;
    this.#key = key;
    const [near, farFrom] = JSON.parse(cache.get(key, nearEntry) ?? "[[],null]") as [string[], string | null];
    this.#near = near;
    this.#farFrom = farFrom;
    this.#queued = this.#member();
  }

  first(): string | undefined {
    if (this.#near.length === 0 && this.#farFrom !== null) this.#bringNear();
    return this.#near[0];
  }

  add(place: string): void {
    if (this.#isFar(place)) {
      this.#cache.addMember(this.#key, place);
      return;
    }
    this.#hasChanged = true;
    this.#near.splice(this.#indexOf(place), 0, place);
    if (this.#near.length <= 2 * nearCount) return;
    const far = this.#near.splice(nearCount);
    for (const each of far) this.#cache.addMember(this.#key, each);
    this.#farFrom = far[0] ?? null;
  }

  remove(place: string): void {
    if (this.#isFar(place)) {
      this.#cache.removeMember(this.#key, place);
      return;
    }
    this.#hasChanged = true;
    this.#near.splice(this.#indexOf(place), 1);
  }

  flush(): void {
    if (!this.#hasChanged) return;
    const member = this.#member();
    this.#cache.set(this.#key, nearEntry, member === undefined ? null : JSON.stringify([this.#near, this.#farFrom]));
    if (member !== this.#queued) {
      if (this.#queued !== undefined) this.#cache.removeMember("due", this.#queued);
      if (member !== undefined) this.#cache.addMember("due", member);
    }
    this.#queued = member;
    this.#hasChanged = false;
  }

  #member(): string | undefined {
    const first = this.first();
    return first === undefined ? undefined : timeText(splitTime(first)[0]) + this.#key;
  }

  #isFar(place: string): boolean {
    return this.#farFrom !== null && place >= this.#farFrom;
  }

  #indexOf(place: string): number {
    return firstNotBefore(this.#near, (other) => other < place);
  }

  #bringNear(): void {
    const places = this.#cache.firstMembers(this.#key, nearCount + 1);
    this.#near = places.slice(0, nearCount);
    this.#farFrom = places[nearCount] ?? null;
    for (const place of this.#near) this.#cache.removeMember(this.#key, place);
  }
}
