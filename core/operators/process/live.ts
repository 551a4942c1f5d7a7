import { limits } from "../../base/limits.ts";
import { NetChanges, timesOfRows } from "../../base/live/signed-rows.ts";
import { itemsFrom } from "../../base/live/sorted-list.ts";
import { liveValuesWriter, userRowReader } from "../../base/live/user-values.ts";
import type { LiveRow, SignedRow, Value } from "../../base/live/values.ts";
import { compareRows, sortableText, withSignOf } from "../../base/live/values.ts";
import type { Row } from "../../base/schema/values.ts";
import { allTime, since } from "../../base/time/ranges.ts";
import { Turns } from "../../base/turns.ts";
import { horizonIn } from "../../catalog/job/timers.ts";
import type { StateCache } from "../../ports/state-cache.ts";
import { groupByKey, type KeyedRow, Keying } from "../common/live/keying.ts";
import type { LiveOperator, Push, Wiring } from "../common/live/live-operator.ts";
import { checkPushSize, NeedsBulk } from "../common/live/live-operator.ts";
import type { Thrown } from "../common/live/through-sql.ts";
import { rejectThrown } from "../common/live/through-sql.ts";
import type { KeyedState } from "../common/state/keyed-state.ts";
import type { Timeline } from "../common/state/timeline.ts";
import { insertRow, newestTime, removeRow, rowsDuring, timelineEntries } from "../common/state/timeline.ts";
import type { CallMade } from "./call-once.ts";
import { callColumnsOf, callsAt, recordColumnsOf } from "./calls.ts";
import { type Calling, KeyCalls } from "./key-calls.ts";
import type { KeyState } from "./key-state.ts";
import type { ProcessStep } from "./step.ts";
import { isTimerCall, rowIdOf } from "./timer-ids.ts";
import { nextTimerIn, takeBefore } from "./timer-queue.ts";

/** A row of `callsTable`. */
type CallValues = readonly [
  key: string,
  record: readonly Value[],
  rows: readonly (readonly Value[])[],
  writes: readonly (readonly [name: string, before: string | null, after: string | null])[],
  thrown: string | null,
];

/**
 * A record that is its key's newest needs one call. A late one undoes its key's later calls, which are then made again
 * after it. Each key's state and timers are in the step's cache, and its recent calls are the operator's own state.
 */
export class LiveProcess implements LiveOperator {
  readonly retracts = true;
  readonly #step: ProcessStep;
  readonly #wiring: Wiring;
  readonly #keying: Keying;
  readonly #calls: KeyedState<Timeline>;
  readonly #read: (values: readonly Value[]) => Row;
  readonly #convert: (emitted: unknown) => Value[];
  readonly #convertKey: (key: Row) => Value[];

  constructor(step: ProcessStep, wiring: Wiring) {
    this.#step = step;
    this.#wiring = wiring;
    this.#keying = new Keying(step.input, step.keys);
    this.#read = userRowReader(step.input.columns);
    this.#convert = liveValuesWriter(step.columns);
    this.#convertKey = liveValuesWriter(recordColumnsOf(step));
    this.#calls = wiring.newState({
      ...timelineEntries,
      source: step,
      columns: callColumnsOf(step),
      fill: async (evaluation, times) =>
        `(SELECT *, key AS _key FROM ${await callsAt(evaluation, step, times, evaluation.coverage)})`,
    });
  }

  isDue({ horizons }: Push): boolean {
    const step = this.#step;
    return step.onTimer !== undefined && nextTimerIn(this.#wiring.processCache(step)) < horizonIn(horizons, step.name);
  }

  async push([input = []]: readonly (readonly SignedRow[])[], push: Push): Promise<readonly SignedRow[]> {
    const step = this.#step;
    const cache = this.#wiring.processCache(step);
    const horizon = horizonIn(push.horizons, step.name);
    const rows = await this.#keying.apply(input, push);
    const held = step.onTimer ? takeHeld(cache, horizon) : [];
    await this.#calls.require(
      since(Math.min(timesOfRows(rows)[0]?.from ?? allTime.to, held[0]?.[0] ?? allTime.to)),
      push,
    );
    const released = held.flatMap(([time, key]) => timerCallsAt(this.#calls.read(key), time));

    const made: CallsMade = { calling: { step, cache, horizon, convert: this.#convert }, calls: [], bytes: 0 };
    const turns = new Turns();
    for (const [key, changes] of keysToCall(rows, made.calling)) {
      for (const _ of this.#callKey(key, changes, made)) if (turns.isOver()) await turns.next();
    }

    const changed = made.calls.some(({ sign }) => sign < 0) ? new NetChanges().addAll(made.calls).rows() : made.calls;
    push.noteCalls(step, changed);
    const isReleased = ({ id, time }: LiveRow): boolean => time < horizon || !isTimerCall(id);
    // A call that has just been released may have been undone as well, so the releases count first.
    const shown = step.onTimer ? new NetChanges().addAll(released).addAll(changed.filter(isReleased)).rows() : changed;
    const place = { label: step.name, id: step.name };
    await rejectThrown(step, place, shown.flatMap(thrownBy), push, recordColumnsOf(step));
    return shown.flatMap(emittedBy);
  }

  /** Brings one key's calls up to its changes and the horizon. It yields after each call, so that other work can have a turn. */
  *#callKey(key: string, changes: readonly SignedRow[], made: CallsMade): Iterable<void> {
    const { calling, calls } = made;
    const keyCalls = new KeyCalls(calling, key);
    const timeline = this.#calls.write(key, Math.max(newestTime(changes), calling.horizon));
    const undone = undoFrom(changes, timeline, keyCalls.state);
    for (const call of undone) calls.push(withSignOf(call, -1));
    checkPushSize(calls.length);
    for (const call of this.#callsOf(keyCalls, recordsToCall(undone, changes), calling.horizon)) {
      const bytesBefore = timeline.bytes;
      insertRow(timeline, call);
      checkPushSize(calls.push(call));
      made.bytes += timeline.bytes - bytesBefore;
      if (made.bytes > limits.livePushBytesMax) throw new NeedsBulk("its calls are large", false);
      yield;
    }
    keyCalls.state.flush();
  }

  *#callsOf(keyCalls: KeyCalls<Value[]>, records: readonly LiveRow[], horizon: number): Iterable<SignedRow> {
    const { key } = keyCalls.state;
    for (let at = 0; at <= records.length; at++) {
      const record = records[at];
      const end = record?.time ?? horizon;
      for (let fired = keyCalls.fireNext(end); fired; fired = keyCalls.fireNext(end))
        yield callRow(key, { ...fired, values: this.#convertKey(fired.record) }, fired);
      if (!record) return;
      yield callRow(key, record, keyCalls.callFor({ record: this.#read(record.values), time: end, id: record.id }));
    }
  }
}

/** The calls that one push has made and undone so far. */
interface CallsMade {
  readonly calling: Calling<Value[]>;
  readonly calls: SignedRow[];
  bytes: number;
}

/** The keys whose records have changed, and then those that only have timers to fire. */
function* keysToCall(
  rows: readonly KeyedRow[],
  { step, cache, horizon }: Calling<unknown>,
): Iterable<[key: string, changes: readonly SignedRow[]]> {
  yield* groupByKey(rows);
  if (step.onTimer) for (const [, key] of takeBefore(cache, "due", horizon)) yield [key, []];
}

function takeHeld(cache: StateCache, horizon: number): [time: number, key: string][] {
  const held: [number, string][] = [];
  for (const each of takeBefore(cache, "held", horizon)) checkPushSize(held.push(each));
  return held;
}

function timerCallsAt(timeline: Timeline | undefined, time: number): SignedRow[] {
  return rowsDuring(timeline, { from: time, to: time + 1 })
    .filter(({ id }) => isTimerCall(id))
    .map((call) => withSignOf(call, 1));
}

function callRow(key: string, { values, time, id }: LiveRow, { rows, writes, thrown }: CallMade<Value[]>): SignedRow {
  const call: CallValues = [key, values, rows, writes.map(({ name, before, after }) => [name, before, after]), thrown];
  return { values: call, time, id, sign: 1 };
}

/** Takes back a key's calls from its first changed record on, and gives them. */
function undoFrom(changes: readonly SignedRow[], timeline: Timeline, entries: KeyState): LiveRow[] {
  if (changes.length === 0) return [];
  const first = changes.reduce((earliest, change) => (compareRows(change, earliest) < 0 ? change : earliest));
  const undone = itemsFrom(
    timeline.rows,
    (call) => compareRows(call, first) < 0,
    () => true,
  );
  for (const call of undone.toReversed()) {
    removeRow(timeline, call);
    const [, , , writes] = call.values as CallValues;
    for (const [name, before] of writes) entries.set(name, before);
  }
  return undone;
}

/** The records of the undone calls, with the changes applied, in event order. */
function recordsToCall(undone: readonly LiveRow[], changes: readonly SignedRow[]): readonly LiveRow[] {
  if (undone.length === 0) return changes.filter(({ sign }) => sign > 0).sort(compareRows);
  const records = new Map<string, LiveRow>(
    undone.filter(({ id }) => !isTimerCall(id)).map((call) => [call.id, recordOf(call)]),
  );
  for (const change of changes) {
    if (change.sign > 0) records.set(change.id, change);
    else records.delete(change.id);
  }
  return [...records.values()].sort(compareRows);
}

function recordOf<R extends LiveRow>(call: R): R {
  const [, record] = call.values as CallValues;
  return { ...call, values: record };
}

function emittedBy({ values, time, id, sign }: SignedRow): SignedRow[] {
  const [, , rows] = values as CallValues;
  return rows.map((row, index) => ({ values: row, time, id: `${rowIdOf(id)}.${sortableText(index)}`, sign }));
}

function thrownBy(call: SignedRow): Thrown[] {
  const [, , , , thrown] = call.values as CallValues;
  return thrown === null ? [] : [[recordOf(call), thrown]];
}
