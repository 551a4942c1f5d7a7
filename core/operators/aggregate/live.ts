import { rearranger } from "../../base/live/signed-rows.ts";
import type { SignedRow, Value } from "../../base/live/values.ts";
import { bytesOfValue } from "../../base/live/values.ts";
import { columnNode } from "../../plan/expressions/row-ref.ts";
import { exprSql } from "../../sql/expr-sql.ts";
import { keyText } from "../../sql/text.ts";
import { isFallible } from "../common/analysis/fallible-steps.ts";
import { windowSchema } from "../common/grouping.ts";
import { SessionOperator } from "../common/live/by-session.ts";
import { WindowOperator } from "../common/live/by-window.ts";
import { Keying } from "../common/live/keying.ts";
import type { LiveOperator, Push, Wiring } from "../common/live/live-operator.ts";
import { NeedsBulk } from "../common/live/live-operator.ts";
import type { WindowReducer } from "../common/live/window-reducer.ts";
import { groupId } from "../common/row-zones.ts";
import { canGoDirect } from "./direct.ts";
import type { Group } from "./groups.ts";
import { groupReducer } from "./groups.ts";
import { markOverflow, withoutOverflows } from "./overflows.ts";
import { windowPartials } from "./partials.ts";
import { readSaved, withSaved } from "./saved-partials.ts";
import type { AggregateStep } from "./step.ts";
import { withPlainZeros } from "./zero-keys.ts";

/** One window and group: the values of its keys, and its accumulators. */
interface KeyedGroup {
  readonly keys: readonly Value[];
  readonly group: Group;
}

export function liveAggregate(step: AggregateStep, wiring: Wiring): LiveOperator {
  const finish = async (rows: readonly SignedRow[], push: Push): Promise<readonly SignedRow[]> =>
    isFallible(step) ? withoutOverflows(step, rows, push) : rows;
  if (step.window.kind === "session") {
    const sessions = new SessionOperator(step.input, step.window.gapMs, aggregateReducer(step, false), wiring);
    return { retracts: true, push: async (inputs, push) => finish(await sessions.push(inputs, push), push) };
  }
  const windows = new WindowOperator(step, aggregateReducer(step, wiring.mayRetract(step.input)), wiring);
  return {
    retracts: true,
    push: async (inputs, push) => finish(await windows.push(inputs, push), push),
    pushInBulk: async (input, evaluation, push) => finish(await windows.pushInBulk(input, evaluation, push), push),
  };
}

/** A keyed row has the aggregates' arguments and then the keys, and a reduced one has the partials and then the keys. */
function aggregateReducer(step: AggregateStep, mayRetract: boolean): WindowReducer<KeyedGroup> {
  const reducer = groupReducer(step, mayRetract);
  const { args, partials, partialsStep } = reducer;
  const keys = step.keys.map((key) => columnNode(step.input.columns, key));
  const reduced = [...partials, ...keys.map((key) => ({ sql: exprSql(key), type: key.type }))];
  const hasWindow = step.window.kind !== "all";
  const inOrder = rearranger(columnsAsMade(step), step.columns);
  return {
    keying: new Keying(step.input, step.keys, [...args, ...keys]),
    start: ({ values }) => ({ keys: withPlainZeros(values.slice(args.length)), group: reducer.start() }),
    add: ({ group }, row, sign) => reducer.add(group, row.values, row, sign),
    emit({ keys, group }, window, key, sign, into) {
      if (group.rows === 0) return;
      const results = reducer.results(group).map(markOverflow);
      // This runs twice for each changed group, and `concat` makes far less garbage than spreading does.
      const bounds: Value[] = hasWindow ? [window.from, window.to] : [];
      const values = bounds.concat(keys, results);
      into.add({ values: inOrder(values), time: window.from, id: groupId(step.window, window, key), sign });
    },
    bytesOf: ({ keys, group }) => bytesOfValue(keys) + group.bytes,
    reducedColumns: Object.fromEntries(reduced.map(({ type }, at) => [`_v${at}`, type])),
    async reduce(evaluation, input, isFill) {
      const { task, fallbacks } = evaluation;
      if (fallbacks.aggregatesDirectly && canGoDirect(step)) throw new NeedsBulk("its partials can't be made", true);
      const selected = reduced.map(({ sql }, at) => `${sql} AS _v${at}`);
      const marks = ["_start", "_end", `${keyText(step.columns, step.keys)} AS _key`, "_start AS _time", "'' AS _id"];
      // An input with saved partials never retracts, so `partialsStep` then has the step's own.
      const saved = isFill ? await readSaved(evaluation, step) : undefined;
      const made = withSaved(partialsStep, await windowPartials(task.sql, partialsStep, input), saved);
      return `(SELECT ${[...selected, ...marks]} FROM ${made})`;
    },
    absorb(known, { values }) {
      const keyed = known ?? { keys: withPlainZeros(values.slice(partials.length)), group: reducer.start() };
      reducer.absorb(keyed.group, values);
      return keyed;
    },
  };
}

/** The names of the step's columns in the order in which `emit` makes them. An object puts a name such as "7" first. */
function columnsAsMade({ window, keys, aggregates }: AggregateStep): string[] {
  return [...(window.kind === "all" ? [] : Object.keys(windowSchema)), ...keys, ...Object.keys(aggregates)];
}
