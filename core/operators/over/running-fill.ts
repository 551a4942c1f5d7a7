import type { LiveRow } from "../../base/live/values.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import { allTime, since, until } from "../../base/time/ranges.ts";
import { plain } from "../../plan/expressions/expr-node.ts";
import { rowMarks } from "../../sql/changes.ts";
import { exprSql } from "../../sql/expr-sql.ts";
import { keyText, micros, names, type Relation, unionAll } from "../../sql/text.ts";
import { canGoDirect } from "../aggregate/direct.ts";
import type { AggregateNode } from "../aggregate/functions.ts";
import type { GroupReducer } from "../aggregate/groups.ts";
import { partialNames, windowPartials } from "../aggregate/partials.ts";
import type { Evaluation } from "../common/evaluation/evaluation.ts";
import type { Keying } from "../common/live/keying.ts";
import { NeedsBulk, type Wiring } from "../common/live/live-operator.ts";
import { timelineEntries } from "../common/state/timeline.ts";
import type { Retention, RunningEntry, RunningTotals } from "./running-totals.ts";
import type { OverStep } from "./step.ts";

/**
 * Has DuckDB make the state of running frames. It gives each key's recent rows, and one summary of all of its older ones,
 * so a long history takes no JavaScript and little memory.
 */
export class RunningFill {
  /** A kept row's columns, its time, and partials that only a summary has. A summary stands in the place of its last row. */
  readonly columns: Schema;
  readonly #step: OverStep;
  readonly #wiring: Wiring;
  readonly #keying: Keying;
  readonly #totals: RunningTotals;

  constructor(step: OverStep, wiring: Wiring, keying: Keying, totals: RunningTotals) {
    this.#step = step;
    this.#wiring = wiring;
    this.#keying = keying;
    this.#totals = totals;
    const partials = totals.whole.partials.map(({ type }, at) => [`_partial${at}`, type]);
    this.columns = { ...keying.columns, _ms: plain("int"), ...Object.fromEntries(partials) };
  }

  /** `needs` has the keys that are about to change, and from what time on. All of their rows since then are recent. */
  async rows(evaluation: Evaluation, needs: ReadonlyMap<string, number>, retention: Retention): Promise<Relation> {
    const { whole } = this.#totals;
    if (evaluation.fallbacks.aggregatesDirectly && canGoDirect(whole.partialsStep))
      throw new NeedsBulk("its partials can't be made", true);

    const earliest = [...needs.values()].reduce((least, time) => Math.min(least, time), allTime.to);
    const cut = Math.max(allTime.from, earliest - Math.ceil(retention.lookBackMs));
    const before = await this.#wiring.lookUpRows(evaluation, this.#step.input, until(cut));
    const after = await this.#wiring.lookUpRows(evaluation, this.#step.input, since(cut));
    const marked = await this.#markRecent(evaluation, after, needs, retention.rowsMax);

    const recent = this.#keying.sql(`(FROM ${marked} WHERE _is_recent)`, rowMarks);
    const older = unionAll([before, `(SELECT * EXCLUDE (_is_recent) FROM ${marked} WHERE NOT _is_recent)`]);
    const all = unionAll([recent, await this.#summaries(evaluation, whole, older)]);
    // The state is of one instant, as that of a group over all time is.
    return `(SELECT * REPLACE (${micros(allTime.from)} AS _time), _time // 1000 AS _ms FROM ${all})`;
  }

  /** Makes a key's entry of its filled rows. */
  entryOf(filled: readonly LiveRow[]): RunningEntry {
    const width = Object.keys(this.#keying.columns).length;
    const rowOf = ({ values, id }: LiveRow): LiveRow => ({
      values: values.slice(0, width),
      time: values[width] as number,
      id,
    });
    const summary = filled.find(({ values }) => values[width + 1] !== null);
    const entry = this.#totals.start(summary && { last: rowOf(summary), partials: summary.values.slice(width + 1) });
    timelineEntries.replace(entry, [], filled.filter((row) => row !== summary).map(rowOf));
    return entry;
  }

  /** Gives a table of some rows, in which `_is_recent` marks each key's last few, and those that are needed. */
  async #markRecent(
    { task: { sql } }: Evaluation,
    rows: Relation,
    needs: ReadonlyMap<string, number>,
    rowsMax: number,
  ): Promise<Relation> {
    const needed = await sql.create(["_key VARCHAR", "_needed_from BIGINT"]);
    await sql.append(
      needed,
      [...needs].map(([key, time]) => [key, BigInt(time) * 1000n]),
    );
    const { input, keys } = this.#step;
    const keyed = `(SELECT *, ${keyText(input.columns, keys)} AS _key FROM ${rows})`;
    const isAmongLast = `row_number() OVER (PARTITION BY _key ORDER BY _time DESC, _id DESC) <= ${rowsMax}`;
    const isRecent = `${isAmongLast} OR coalesce(_time >= _needed_from, false)`;
    const marked = `(SELECT ${[...names(input.columns), ...rowMarks]}, ${isRecent} AS _is_recent
      FROM ${keyed} LEFT JOIN ${needed} USING (_key))`;
    return (await sql.table(marked)).name;
  }

  /** For each key, the partials of some rows. Of the last of them it has the time, the id and the values for `previous`. */
  async #summaries({ task }: Evaluation, whole: GroupReducer, rows: Relation): Promise<Relation> {
    const { partialsStep, partials, args } = whole;
    const previous = Object.values(this.#step.previous).map((arg, at) => ({ arg, name: `_v${args.length + at}` }));
    const fields = ["_time := _time", "_id := _id", ...previous.map(({ arg, name }) => `${name} := ${exprSql(arg)}`)];
    const placed = `(SELECT *, struct_pack(${fields}) AS _place FROM ${rows})`;

    // Structs are ordered by their fields in turn, so the greatest is the last row's. Only SQL reads it, and needs no type.
    const type = { kind: "struct", fields: {}, nullable: false } as const;
    const lastRow: AggregateNode = { fn: "max", arg: { kind: "column", name: "_place", type }, type };
    const [last] = partialNames(lastRow, Object.keys(partialsStep.aggregates).length);
    const withLast = { ...partialsStep, aggregates: { ...partialsStep.aggregates, _last: lastRow } };

    const selected = [
      ...[...rowMarks, ...previous.map(({ name }) => name)].map((name) => `${last}.${name} AS ${name}`),
      ...partials.map(({ sql }, at) => `${sql} AS _partial${at}`),
      `${keyText(partialsStep.columns, partialsStep.keys)} AS _key`,
    ];
    return `(SELECT ${selected} FROM ${await windowPartials(task.sql, withLast, placed)})`;
  }
}
