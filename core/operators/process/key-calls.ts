import { limits } from "../../base/limits.ts";
import type { Row } from "../../base/schema/values.ts";
import type { StateCache } from "../../ports/state-cache.ts";
import { type CallMade, callOnce, putOff, type RecordToCall } from "./call-once.ts";
import { KeyState } from "./key-state.ts";
import type { ProcessStep } from "./step.ts";
import { entryOf } from "./timer-entries.ts";
import { timerCallId } from "./timer-ids.ts";
import { holdCall, noteTimerCall } from "./timer-queue.ts";

/** What all of one push's or replay's calls share. */
export interface Calling<Emitted> {
  readonly step: ProcessStep;
  readonly cache: StateCache;
  /** The event time before which timers fire. */
  readonly horizon: number;
  /** Checks an emitted row, and gives it as the back end holds it. */
  convert(emitted: unknown): Emitted;
}

export interface TimerCall<Emitted> extends CallMade<Emitted> {
  /** In place of a record, it has its key's columns. */
  readonly record: Row;
  readonly time: number;
  readonly id: string;
}

/**
 * Makes one key's calls, for both back ends. The caller goes through the key's records in order, and fires the timers before
 * each of them. It then fires those before the horizon, and flushes the state.
 *
 * A record that is dated years ahead would have a repeating timer called all the way there, and again after each record that
 * comes on time. So only a few timers are called ahead of the horizon, and a record that they don't reach waits for it.
 */
export class KeyCalls<Emitted> {
  readonly state: KeyState;
  readonly #calling: Calling<Emitted>;
  /** The timers that have been called ahead of the horizon since the last record was. */
  #calledAhead = 0;

  constructor(calling: Calling<Emitted>, key: string) {
    this.#calling = calling;
    this.state = new KeyState(calling.step, calling.cache, key);
  }

  callFor(given: RecordToCall): CallMade<Emitted> {
    const { step, convert } = this.#calling;
    const next = this.state.timerBefore(given.time + 1);
    if (next && (next.due < given.time || next.record)) return putOff(step, given, this.state);
    this.#calledAhead = 0;
    return callOnce(step, given, this.state, convert);
  }

  /** Fires the key's next timer, if that is before a time. */
  fireNext(before: number): TimerCall<Emitted> | undefined {
    const { state } = this;
    const timer = state.timerBefore(before);
    if (!timer) return undefined;
    const { step, cache, horizon, convert } = this.#calling;
    const { due: time, record } = timer;
    if (time >= horizon && this.#calledAhead++ >= limits.timersAheadMax) return undefined;
    const made = callOnce(step, record ? { record, time, entry: entryOf(timer) } : { timer }, state, convert);
    noteTimerCall(cache, time);
    if (time >= horizon && (made.rows.length > 0 || made.thrown !== null)) holdCall(cache, time, state.key);
    return { ...made, record: timer.key, time, id: timerCallId(step, state.key, timer) };
  }
}
