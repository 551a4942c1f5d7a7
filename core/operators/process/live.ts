import { limits } from "../../base/limits.ts";
import { NetChanges, timesOfRows } from "../../base/live/signed-rows.ts";
import { itemsFrom } from "../../base/live/sorted-list.ts";
import { liveValuesWriter, userRowReader } from "../../base/live/user-values.ts";
import type { LiveRow, SignedRow, Value } from "../../base/live/values.ts";
import { compareRows, sortableText, withSignOf } from "../../base/live/values.ts";
import type { Row } from "../../base/schema/values.ts";
import { allTime, since } from "../../base/time/ranges.ts";
import { Turns } from "../../base/turns.ts";
import { groupByKey, Keying } from "../common/live/keying.ts";
import type { LiveOperator, Push, Wiring } from "../common/live/live-operator.ts";
import { checkPushSize, NeedsBulk } from "../common/live/live-operator.ts";
import type { Thrown } from "../common/live/through-sql.ts";
import { rejectThrown } from "../common/live/through-sql.ts";
import type { KeyedState } from "../common/state/keyed-state.ts";
import type { Timeline } from "../common/state/timeline.ts";
import { insertRow, newestTime, removeRow, timelineEntries } from "../common/state/timeline.ts";
import { callOnce, KeyState } from "./call-once.ts";
import { callColumnsOf, callsAt } from "./calls.ts";
import type { ProcessStep } from "./step.ts";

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
 * after it. Each key's state is in the step's cache, and its recent calls are the operator's own state.
 */
export class LiveProcess implements LiveOperator {
  readonly retracts = true;
  readonly #step: ProcessStep;
  readonly #wiring: Wiring;
  readonly #keying: Keying;
  readonly #calls: KeyedState<Timeline>;
  readonly #read: (values: readonly Value[]) => Row;
  readonly #convert: (emitted: unknown) => Value[];

  constructor(step: ProcessStep, wiring: Wiring) {
    this.#step = step;
    this.#wiring = wiring;
    this.#keying = new Keying(step.input, step.keys);
    this.#read = userRowReader(step.input.columns);
    this.#convert = liveValuesWriter(step.columns);
    this.#calls = wiring.newState({
      ...timelineEntries,
      source: step,
      columns: callColumnsOf(step),
      fill: async (evaluation, times) =>
        `(SELECT *, key AS _key FROM ${await callsAt(evaluation, step, times, evaluation.coverage)})`,
    });
  }

  async push([input = []]: readonly (readonly SignedRow[])[], push: Push): Promise<readonly SignedRow[]> {
    const step = this.#step;
    const rows = await this.#keying.apply(input, push);
    await this.#calls.require(since(timesOfRows(rows)[0]?.from ?? allTime.to), push);

    const calls: SignedRow[] = [];
    const turns = new Turns();
    let bytes = 0;
    for (const [key, changes] of groupByKey(rows)) {
      const timeline = this.#calls.write(key, newestTime(changes));
      const entries = new KeyState(this.#wiring.processCache(step), key);
      const undone = undoFrom(changes, timeline, entries);
      checkPushSize(calls.length + undone.length);
      for (const call of undone) calls.push(withSignOf(call, -1));
      const bytesBefore = timeline.bytes;
      for (const record of recordsToCall(undone, changes)) {
        const call = this.#call(key, record, entries);
        insertRow(timeline, call);
        calls.push(call);
        if (bytes + timeline.bytes - bytesBefore > limits.livePushBytesMax)
          throw new NeedsBulk("its calls are large", false);
        if (turns.isOver()) await turns.next();
      }
      bytes += timeline.bytes - bytesBefore;
      entries.flush();
    }

    const changed = calls.some(({ sign }) => sign < 0) ? new NetChanges().addAll(calls).rows() : calls;
    push.noteCalls(step, changed);
    await rejectThrown(step, { label: step.name, id: step.name }, changed.flatMap(thrownBy), push);
    return changed.flatMap(emittedBy);
  }

  #call(key: string, { values, time, id }: LiveRow, entries: KeyState): SignedRow {
    const { rows, writes, thrown } = callOnce(this.#step, this.#read(values), entries, this.#convert);
    const call: CallValues = [
      key,
      values,
      rows,
      writes.map(({ name, before, after }) => [name, before, after]),
      thrown,
    ];
    return { values: call, time, id, sign: 1 };
  }
}

/** Takes back a key's calls from its first changed record on, and gives them. */
function undoFrom(changes: readonly SignedRow[], timeline: Timeline, entries: KeyState): LiveRow[] {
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
  const records = new Map<string, LiveRow>(undone.map((call) => [call.id, recordOf(call)]));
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
  return rows.map((row, index) => ({ values: row, time, id: `${id}.${sortableText(index)}`, sign }));
}

function thrownBy(call: SignedRow): Thrown[] {
  const [, , , , thrown] = call.values as CallValues;
  return thrown === null ? [] : [[recordOf(call), thrown]];
}
