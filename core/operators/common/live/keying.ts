import { retractionsFirst } from "../../../base/live/signed-rows.ts";
import type { SignedRow, Value } from "../../../base/live/values.ts";
import type { Schema } from "../../../base/schema/data-type.ts";
import type { ExprNode } from "../../../plan/expressions/expr-node.ts";
import { plain } from "../../../plan/expressions/expr-node.ts";
import type { Carried } from "../../../sql/changes.ts";
import { changeMarks } from "../../../sql/changes.ts";
import { exprSql } from "../../../sql/expr-sql.ts";
import { liveKeyText } from "../../../sql/expressions/key-text.ts";
import type { Relation } from "../../../sql/text.ts";
import { keyText, names } from "../../../sql/text.ts";
import type { Step } from "../../step.ts";
import type { Checking } from "../evaluation/evaluation.ts";
import type { Push } from "./live-operator.ts";
import { liveOrSql, liveValues, throughSql } from "./through-sql.ts";

/** A row, and its group's key as `keyText` writes it. */
export interface KeyedRow extends SignedRow {
  readonly key: string;
}

/** Gives each of a step's rows its key, and the values that a stateful operator needs of it. Both forms are here. */
export class Keying {
  /** The columns of the keyed rows. */
  readonly columns: Schema;
  readonly #source: Step;
  readonly #keys: readonly string[];
  readonly #selected: readonly string[];
  readonly #live: ((row: SignedRow) => KeyedRow) | undefined;

  /** With no `exprs`, rows keep their own values. None of them may be one that can fail. */
  constructor(source: Step, keys: readonly string[], exprs?: readonly ExprNode[]) {
    this.#source = source;
    this.#keys = keys;
    this.columns = exprs ? Object.fromEntries(exprs.map(({ type }, at) => [`_v${at}`, type])) : source.columns;
    this.#selected = exprs ? exprs.map((expr, at) => `${exprSql(expr)} AS _v${at}`) : names(source.columns);
    const keyOf = liveKeyText(source.columns, keys);
    const valuesOf = exprs ? liveValues(exprs, source.columns) : (values: readonly Value[]) => values;
    this.#live =
      keyOf &&
      valuesOf &&
      (({ values, time, id, sign }) => ({ values: valuesOf(values), time, id, sign, key: keyOf(values) }));
  }

  /** The keyed changes, retractions first. */
  async apply(rows: readonly SignedRow[], push: Push): Promise<readonly KeyedRow[]> {
    return retractionsFirst(await liveOrSql(rows, this.#live, (doubtful) => this.#applyInSql(doubtful, push)));
  }

  /** The same as SQL, with the key as `_key`. */
  sql(rows: Relation, carried: Carried): Relation {
    const key = `${keyText(this.#source.columns, this.#keys)} AS _key`;
    return `(SELECT ${[...this.#selected, key, ...carried]} FROM ${rows})`;
  }

  async #applyInSql(rows: readonly SignedRow[], push: Push): Promise<KeyedRow[]> {
    const step = this.#source;
    const output = { ...this.columns, _key: plain("string") };
    const transform = async (_: Checking, input: Relation): Promise<Relation> => this.sql(input, changeMarks);
    const computed = await throughSql({ step, input: step.columns, output, transform }, rows, push);
    return computed.map((row) => ({ ...row, values: row.values.slice(0, -1), key: row.values.at(-1) as string }));
  }
}

/** Each key's rows, in the order in which they were given. */
export function groupByKey(rows: readonly KeyedRow[]): Map<string, KeyedRow[]> {
  const groups = new Map<string, KeyedRow[]>();
  for (const row of rows) {
    const group = groups.get(row.key);
    if (group) group.push(row);
    else groups.set(row.key, [row]);
  }
  return groups;
}
