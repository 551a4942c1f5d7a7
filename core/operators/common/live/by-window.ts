import { NetChanges, timesOfRows } from "../../../base/live/signed-rows.ts";
import type { LiveRow, SignedRow } from "../../../base/live/values.ts";
import { positionsOf } from "../../../base/live/values.ts";
import type { Schema } from "../../../base/schema/data-type.ts";
import { calendarWindowAt } from "../../../base/time/calendar.ts";
import type { Range } from "../../../base/time/ranges.ts";
import { plain } from "../../../plan/expressions/expr-node.ts";
import { wholeCells, windowsAt, windowsPerRow } from "../../../plan/windows.ts";
import { readSignedRows } from "../../../sql/live-rows.ts";
import type { Relation } from "../../../sql/text.ts";
import { during, names } from "../../../sql/text.ts";
import type { Step } from "../../step.ts";
import { windowInput, windowsAffected } from "../analysis/window-reach.ts";
import type { Evaluation } from "../evaluation/evaluation.ts";
import { groupId, groupIdSql, zoneColumnOf } from "../row-zones.ts";
import type { KeyedState } from "../state/keyed-state.ts";
import type { Grouping } from "../step-shapes.ts";
import type { LiveOperator, Push, Wiring } from "./live-operator.ts";
import { checkPushSize } from "./live-operator.ts";
import type { WindowReducer } from "./window-reducer.ts";

interface WindowEntry<Group> {
  group: Group | undefined;
}

/** A window and group that this push has changed. Its old rows have been retracted. */
interface Touched<Group> {
  readonly entry: WindowEntry<Group>;
  readonly window: Range;
  readonly key: string;
}

/** The live form of a step that reduces each window and group, for every kind of window but sessions. */
export class WindowOperator<Group> implements LiveOperator {
  readonly retracts = true;
  readonly #step: Step & Grouping;
  readonly #reducer: WindowReducer<Group>;
  readonly #state: KeyedState<WindowEntry<Group>>;
  /** Those of a reduced row as the state holds it. Its own time and id come last, since the row has its window's. */
  readonly #columns: Schema;

  constructor(step: Step & Grouping, reducer: WindowReducer<Group>, wiring: Wiring) {
    this.#step = step;
    this.#reducer = reducer;
    this.#columns = { ...reducer.reducedColumns, _group: plain("string"), _endMs: plain("int"), _timeMs: plain("int") };
    this.#state = wiring.newState<WindowEntry<Group>>({
      source: step,
      isOfOneTime: true,
      columns: this.#columns,
      fill: async (evaluation, times) => {
        const input = await wiring.lookUpRows(evaluation, step.input, windowInput(step, times, []));
        return during(await this.#reduced(evaluation, input, true), times);
      },
      create: () => ({ group: undefined }),
      replace: (entry, _times, rows) => {
        entry.group = undefined;
        for (const row of rows) this.#absorb(entry, row);
      },
      bytesOf: ({ group }) => (group === undefined ? 0 : reducer.bytesOf(group)),
    });
  }

  async push([input = []]: readonly (readonly SignedRow[])[], push: Push): Promise<readonly SignedRow[]> {
    const step = this.#step;
    const reducer = this.#reducer;
    checkPushSize(input.length * windowsPerRow(step.window));
    const rows = await reducer.keying.apply(input, push);
    await this.#state.require(windowsAffected(step, timesOfRows(rows), []), push);

    const changes = new NetChanges();
    const touched = new Map<string, Touched<Group>>();
    const windowsOf = windowFinder(step, input);
    for (const row of rows) {
      for (const window of windowsOf(row)) {
        const entry = this.#touch(window, row.key, touched, changes);
        entry.group ??= reducer.start(row);
        reducer.add(entry.group, row, row.sign);
      }
    }
    return this.#finish(touched, changes);
  }

  async pushInBulk(input: Relation, evaluation: Evaluation, push: Push): Promise<readonly SignedRow[]> {
    const { sql } = evaluation.task;
    const reduced = await sql.table(await this.#reduced(evaluation, input));
    checkPushSize(reduced.rows);
    const rows = await readSignedRows(sql, this.#columns, reduced.name, "1");
    await this.#state.require(wholeCells(this.#step.window, timesOfRows(rows)), push);

    const changes = new NetChanges();
    const touched = new Map<string, Touched<Group>>();
    for (const row of rows) {
      const window = { from: row.time, to: row.values.at(-2) as number };
      this.#absorb(this.#touch(window, row.values.at(-3) as string, touched, changes), row);
    }
    return this.#finish(touched, changes);
  }

  async #reduced(evaluation: Evaluation, input: Relation, isFill = false): Promise<Relation> {
    const own = names(this.#reducer.reducedColumns);
    const added = ["_key AS _group", "_end // 1000 AS _endMs", "_time // 1000 AS _timeMs"];
    const marks = [`${groupIdSql(this.#step.window, "_key")} AS _key`, "_start AS _time", "_id"];
    const reduced = await this.#reducer.reduce(evaluation, input, isFill);
    return `(SELECT ${[...own, ...added, ...marks]} FROM ${reduced})`;
  }

  #absorb(entry: WindowEntry<Group>, { values, id }: LiveRow): void {
    entry.group = this.#reducer.absorb(entry.group, { values: values.slice(0, -3), time: values.at(-1) as number, id });
  }

  /** A window and group's entry. The first time in a push, its present rows are retracted. */
  #touch(window: Range, key: string, touched: Map<string, Touched<Group>>, changes: NetChanges): WindowEntry<Group> {
    const name = groupId(this.#step.window, window, key);
    const known = touched.get(name);
    if (known) return known.entry;
    const entry = this.#state.write(name, window.from);
    if (entry.group !== undefined) this.#reducer.emit(entry.group, window, key, -1, changes);
    touched.set(name, { entry, window, key });
    return entry;
  }

  #finish(touched: Map<string, Touched<Group>>, changes: NetChanges): SignedRow[] {
    for (const { entry, window, key } of touched.values())
      if (entry.group !== undefined) this.#reducer.emit(entry.group, window, key, 1, changes);
    return changes.rows();
  }
}

/** Gives the windows of each of a push's keyed rows. Those no longer have their zone, so it is found by their id. */
function windowFinder({ window, input }: Grouping, changes: readonly SignedRow[]): (row: SignedRow) => Range[] {
  if (window.kind !== "rowCalendar") return ({ time }) => windowsAt(window, time);
  const [position = 0] = positionsOf(input.columns, [zoneColumnOf(window)]);
  const added = new Map<string, string>();
  const retracted = new Map<string, string>();
  for (const { id, sign, values } of changes) (sign > 0 ? added : retracted).set(id, values[position] as string);
  return ({ id, sign, time }) => [
    calendarWindowAt(time, window.unit, (sign > 0 ? added : retracted).get(id) as string),
  ];
}
