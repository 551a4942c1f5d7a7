import { limits } from "../../base/limits.ts";
import type { LiveRow, SignedRow } from "../../base/live/values.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import { contains, type Ranges } from "../../base/time/ranges.ts";
import { Turns } from "../../base/turns.ts";
import { exprSql } from "../../sql/expr-sql.ts";
import { rowParser, rowTextSql } from "../../sql/live-rows.ts";
import { emptyRows, keyText, type Relation } from "../../sql/text.ts";
import type { SqlTask } from "../../storage/tasks/task.ts";
import type { AggregateNode } from "../aggregate/functions.ts";
import { type Group, type GroupReducer, groupReducer } from "../aggregate/groups.ts";
import { markOverflow, wideTypeOf, wideValueOf } from "../aggregate/overflows.ts";
import { relationOfRows } from "../common/live/through-sql.ts";
import { aggregateOfKeys, isRunning, type OverStep } from "./step.ts";

/**
 * Computes aggregates that have no window function, by passing each key's values through their live accumulators once. In
 * SQL each row would need a list of its whole frame, which takes quadratic time for a busy key.
 *
 * It adds `_swept0`, `_swept1` and so on to the `numbered` rows. Those are null outside `times`.
 */
export async function sweep(
  task: SqlTask,
  step: OverStep,
  nodes: readonly AggregateNode[],
  numbered: Relation,
  times: Ranges,
): Promise<Relation> {
  const { sql } = task;
  const reducer = groupReducer(aggregateOfKeys(step, nodes), !isRunning(step));
  const argColumns: Schema = Object.fromEntries(reducer.args.map(({ type }, at) => [`_arg${at}`, type]));
  const args = reducer.args.map((arg, at) => `${exprSql(arg)} AS _arg${at}`);
  const inOrder = await sql.table(
    `(SELECT *, ${args} FROM ${numbered} ORDER BY ${keyText(step.input.columns, step.keys)}, _row)`,
  );

  const columns: Schema = Object.fromEntries(nodes.map((node, at) => [`_swept${at}`, wideTypeOf(node)]));
  const { name: swept } = await sql.table(`(SELECT * EXCLUDE (_time) FROM ${emptyRows(columns)})`);
  const results: SignedRow[] = [];
  const flush = async (): Promise<void> => {
    const rows = relationOfRows(task, columns, results.splice(0));
    await sql.run(`INSERT INTO ${swept} SELECT * EXCLUDE (_time, _sign) FROM ${rows}`);
  };

  const parse = rowParser(argColumns);
  const frame = new SlidingFrame(reducer, isRunning(step));
  const turns = new Turns();
  for await (const page of sql.pages(inOrder, [rowTextSql(argColumns, ["_earlier"])])) {
    for (const [text] of page) {
      const json: unknown[] = JSON.parse(text as string);
      const row = parse(json);
      const group = frame.advance(row, json.at(-1) as number);
      if (turns.isOver()) await turns.next();
      if (!contains(times, row.time)) continue;
      const values = reducer.results(group).map((each, at) => wideValueOf(nodes[at], markOverflow(each)));
      results.push({ ...row, values, sign: 1 });
    }
    if (results.length >= limits.pageRows) await flush();
  }
  if (results.length > 0) await flush();
  return `(FROM ${inOrder.name} LEFT JOIN ${swept} USING (_id))`;
}

/** The accumulators of one frame after another. */
class SlidingFrame {
  readonly #reducer: GroupReducer;
  readonly #isRunning: boolean;
  #group: Group;
  /** The frame's rows are those from `#first` on. A running frame keeps none, since none ever leaves it. */
  #rows: LiveRow[] = [];
  #first = 0;

  constructor(reducer: GroupReducer, isRunning: boolean) {
    this.#reducer = reducer;
    this.#isRunning = isRunning;
    this.#group = reducer.start();
  }

  /** Goes on to the next row's frame, which has `earlier` rows before it. */
  advance(row: LiveRow, earlier: number): Group {
    if (earlier === 0) {
      this.#group = this.#reducer.start();
      this.#first = this.#rows.length;
    }
    while (this.#group.rows > earlier) {
      const oldest = this.#rows[this.#first++] as LiveRow;
      this.#reducer.add(this.#group, oldest.values, oldest, -1);
    }
    if (this.#first > earlier) {
      this.#rows = this.#rows.slice(this.#first);
      this.#first = 0;
    }
    if (!this.#isRunning) this.#rows.push(row);
    this.#reducer.add(this.#group, row.values, row, 1);
    return this.#group;
  }
}
