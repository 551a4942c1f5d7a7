import { NetChanges, timesOfRows } from "../../../base/live/signed-rows.ts";
import type { LiveRow, SignedRow } from "../../../base/live/values.ts";
import type { Range, Ranges } from "../../../base/time/ranges.ts";
import { overlaps, union, widen } from "../../../base/time/ranges.ts";
import type { Step } from "../../step.ts";
import type { KeyedState } from "../state/keyed-state.ts";
import type { Timeline } from "../state/timeline.ts";
import {
  applyChange,
  firstRowDuring,
  lastRowDuring,
  newestTime,
  rowsDuring,
  timelineShape,
} from "../state/timeline.ts";
import type { KeyedRow } from "./keying.ts";
import { groupByKey } from "./keying.ts";
import type { LiveOperator, Push, Wiring } from "./live-operator.ts";
import type { WindowReducer } from "./window-reducer.ts";

/** A run of one key's rows, each less than the gap after the one before. */
interface Session<Group> {
  start: number;
  last: number;
  readonly group: Group;
}

/** A key's rows, and its latest used sessions, so that a row which joins one doesn't reduce all of it again. */
interface SessionEntry<Group> extends Timeline {
  sessions: Session<Group>[];
}

/** Where a session may go on past the times that the state knows, it looks this many times further. */
const lookaheadGrowth = 8;

/** The live form of a step that reduces each session. Its reducer is never given a retraction. */
export class SessionOperator<Group> implements LiveOperator {
  readonly retracts = true;
  readonly #gapMs: number;
  readonly #reducer: WindowReducer<Group>;
  readonly #state: KeyedState<SessionEntry<Group>>;

  constructor(input: Step, gapMs: number, reducer: WindowReducer<Group>, wiring: Wiring) {
    this.#gapMs = gapMs;
    this.#reducer = reducer;
    const shape = timelineShape(wiring, input, reducer.keying);
    this.#state = wiring.newState<SessionEntry<Group>>({
      ...shape,
      create: () => ({ ...shape.create(), sessions: [] }),
      replace(entry, times, rows) {
        shape.replace(entry, times, rows);
        entry.sessions = entry.sessions.filter(
          ({ start, last }) => !overlaps(times, [{ from: start - gapMs + 1, to: last + gapMs }]),
        );
      },
      bytesOf: (entry) => entry.sessions.reduce((sum, { group }) => sum + reducer.bytesOf(group), shape.bytesOf(entry)),
    });
  }

  async push([input = []]: readonly (readonly SignedRow[])[], push: Push): Promise<readonly SignedRow[]> {
    const rows = await this.#reducer.keying.apply(input, push);
    const byKey = groupByKey(rows);
    await this.#requireWholeSessions(byKey, timesOfRows(rows), push);

    const changes = new NetChanges();
    const changed = new Map<string, readonly Session<Group>[]>();
    for (const [key, own] of byKey) {
      const entry = this.#state.write(key, newestTime(own));
      const before = this.#sessionsNear(entry, own);
      for (const session of before) this.#reducer.emit(session.group, this.#windowOf(session), key, -1, changes);
      entry.sessions = this.#apply(entry, before, own);
      changed.set(key, entry.sessions);
    }
    // A top's row keeps its id when it moves to another key, so every retraction must come before any addition.
    for (const [key, sessions] of changed) {
      for (const session of sessions) {
        this.#reducer.emit(session.group, this.#windowOf(session), key, 1, changes);
        push.noteSession(this.#windowOf(session));
      }
    }
    return changes.rows();
  }

  /** Only the data says how long a session is, so the state is filled further until each of them ends within it. */
  async #requireWholeSessions(
    byKey: ReadonlyMap<string, readonly KeyedRow[]>,
    times: Ranges,
    push: Push,
  ): Promise<void> {
    const gapMs = this.#gapMs;
    let needed = widen(times, gapMs, gapMs);
    for (let lookaheadMs = gapMs; ; lookaheadMs *= lookaheadGrowth) {
      await this.#state.require(needed, push);
      const sessions = [...byKey].flatMap(([key, own]) => {
        const entry = this.#state.read(key);
        return entry ? this.#sessionsNear(entry, own) : [];
      });
      const reach = union(sessions.map(({ start, last }) => ({ from: start - gapMs + 1, to: last + gapMs })));
      if (reach[0]) this.#state.noteNeed(reach[0].from);
      if (this.#state.knows(reach)) return;
      needed = widen(reach, lookaheadMs, lookaheadMs);
    }
  }

  /** The sessions that some changes are in, or are near enough to join. They become the ones that the entry keeps. */
  #sessionsNear(entry: SessionEntry<Group>, changes: readonly LiveRow[]): Session<Group>[] {
    const gapMs = this.#gapMs;
    const near = new Set<Session<Group>>();
    for (const { time } of changes) {
      const earlier = lastRowDuring(entry, { from: time - gapMs + 1, to: time + 1 });
      const later = firstRowDuring(entry, { from: time, to: time + gapMs });
      for (const row of [earlier, later]) if (row) near.add(this.#sessionOf(entry, row));
    }
    entry.sessions = [...near];
    return [...near];
  }

  #sessionOf(entry: SessionEntry<Group>, row: LiveRow): Session<Group> {
    const kept = entry.sessions.find(({ start, last }) => start <= row.time && row.time <= last);
    if (kept) return kept;
    const start = this.#edgeFrom(row.time, (time) => firstRowDuring(entry, { from: time - this.#gapMs + 1, to: time }));
    const last = this.#edgeFrom(row.time, (time) => lastRowDuring(entry, { from: time + 1, to: time + this.#gapMs }));
    const session = { start, last, group: this.#reducer.start(row) };
    for (const each of rowsDuring(entry, { from: start, to: last + 1 })) this.#reducer.add(session.group, each, 1);
    entry.sessions.push(session);
    return session;
  }

  /** Goes from row to row in one direction, a gap at a time, and gives the time of the last. */
  #edgeFrom(time: number, furthestWithinGap: (time: number) => LiveRow | undefined): number {
    let edge = time;
    for (let row = furthestWithinGap(edge); row; row = furthestWithinGap(edge)) edge = row.time;
    return edge;
  }

  /** Applies a key's changes, and gives the sessions that have taken the place of those `before`. */
  #apply(
    entry: SessionEntry<Group>,
    before: readonly Session<Group>[],
    changes: readonly SignedRow[],
  ): Session<Group>[] {
    const spans = before.map(({ start, last }) => ({ from: start, to: last + 1 }));
    let isExtended = true;
    for (const change of changes) {
      applyChange(entry, change);
      isExtended &&= change.sign > 0 && this.#extend(entry, change);
    }
    if (isExtended) return entry.sessions;
    // A retraction can split a session, and an addition can join two, so these are reduced again.
    entry.sessions = [];
    const rows = [...spans.flatMap((span) => rowsDuring(entry, span)), ...changes.filter(({ sign }) => sign > 0)];
    for (const row of rows) this.#sessionOf(entry, row);
    return entry.sessions;
  }

  /** Adds a row to the one session that it is near, or to a new one. False if it is near two. */
  #extend(entry: SessionEntry<Group>, row: LiveRow): boolean {
    const { time } = row;
    const [near, other] = entry.sessions.filter(
      ({ start, last }) => start - this.#gapMs < time && time < last + this.#gapMs,
    );
    if (other) return false;
    const session = near ?? { start: time, last: time, group: this.#reducer.start(row) };
    if (!near) entry.sessions.push(session);
    session.start = Math.min(session.start, time);
    session.last = Math.max(session.last, time);
    this.#reducer.add(session.group, row, 1);
    return true;
  }

  #windowOf({ start, last }: Session<Group>): Range {
    return { from: start, to: last + this.#gapMs };
  }
}
