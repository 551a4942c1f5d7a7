import { rearranger } from "../../base/live/signed-rows.ts";
import { type SignedRow, sortableText, type Value } from "../../base/live/values.ts";
import { columnOf } from "../../plan/expressions/row-ref.ts";
import { type Carried, changeMarks, rowMarks } from "../../sql/changes.ts";
import { ident, type Relation, sortable } from "../../sql/text.ts";
import { checkPushSize } from "../common/live/live-operator.ts";
import { liveOrSql, type SqlDetour, throughSql } from "../common/live/through-sql.ts";
import type { Evaluator } from "../operator.ts";
import type { UnnestStep } from "./step.ts";

// An item's id is its row's and then its position, written so that ids sort as positions do. The row that stands for an
// empty list has the id of a first item.

export const unnestEvaluator: Evaluator<UnnestStep> = {
  async rows(step, { times, inputRows }) {
    return unnestRows(step, await inputRows(step.input, times), rowMarks);
  },

  live(step) {
    const transform: SqlDetour["transform"] = async (_, rows) => unnestRows(step, rows, changeMarks);
    const detour = { step, input: step.input.columns, output: step.columns, transform };
    const expand = isJson(step) ? undefined : rowExpander(step);
    return {
      retracts: false,
      async push([rows = []], push) {
        const lists = await liveOrSql(rows, expand, async (doubtful) => [await throughSql(detour, doubtful, push)]);
        checkPushSize(lists.reduce((count, items) => count + items.length, 0));
        return lists.flat();
      },
    };
  },
};

function isJson({ input, list }: UnnestStep): boolean {
  return columnOf(input.columns, list).kind === "json";
}

function unnestRows(step: UnnestStep, input: Relation, carried: Carried): Relation {
  // JSON that is not an array has no items.
  const items = isJson(step) ? `json_extract(${ident(step.list)}, '$[*]')` : ident(step.list);
  // Side by side, the shorter of two lists is padded with nulls. That keeps a row whose own list is empty.
  const padding = step.keepsEmpty ? ", unnest([true]) AS _padding" : "";
  const expanded = `(SELECT * EXCLUDE (_items), unnest(_items) AS _item, unnest(range(len(_items))) AS _position${padding}
    FROM (SELECT * EXCLUDE (${ident(step.list)}), ${items} AS _items FROM ${input}))`;
  const item = isJson(step) ? "CASE WHEN json_type(_item) <> 'NULL' THEN _item END" : "_item";
  const values = Object.keys(step.columns).map((name) => {
    if (name === step.item) return `${item} AS ${ident(name)}`;
    return name === step.position ? `_position AS ${ident(name)}` : ident(name);
  });
  const id = `_id || '.' || ${sortable("coalesce(_position, 0)")} AS _id`;
  return `(SELECT ${[...values, ...carried.map((mark) => (mark === "_id" ? id : mark))]} FROM ${expanded})`;
}

/** Makes the function that gives one input row's output rows. */
function rowExpander(step: UnnestStep): (row: SignedRow) => SignedRow[] {
  const inputNames = Object.keys(step.input.columns);
  const listAt = inputNames.indexOf(step.list);
  // The step's own names come first, since the item may have the list's. No column has an empty name.
  const inOrder = rearranger([step.item, step.position ?? "", ...inputNames], step.columns);
  return ({ values, time, id, sign }) => {
    const rowOf = (item: Value, position: number | null): SignedRow => ({
      values: inOrder([item, position, ...values]),
      time,
      id: `${id}.${sortableText(position ?? 0)}`,
      sign,
    });
    const items = (values[listAt] ?? []) as readonly Value[];
    return items.length === 0 && step.keepsEmpty ? [rowOf(null, null)] : items.map(rowOf);
  };
}
