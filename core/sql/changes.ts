import type { Schema } from "../base/schema/data-type.ts";
import { names, type Relation, unionAll } from "./text.ts";

/** Columns that ride along with a row: always `_time` and `_id`, and `_sign` on a change. */
export type Carried = readonly string[];
export const rowMarks: Carried = ["_time", "_id"];
export const changeMarks: Carried = [...rowMarks, "_sign"];

export function signed(rows: Relation, sign: 1 | -1): Relation {
  return `(SELECT *, ${sign} AS _sign FROM ${rows})`;
}

export function withSign(changes: Relation, sign: 1 | -1): Relation {
  return `(SELECT * EXCLUDE (_sign) FROM ${changes} WHERE _sign = ${sign})`;
}

/** Cancels each withdrawal against an equal row, leaving at most one of each sign for an id. */
export function netChanges(columns: Schema, changes: Relation): Relation {
  const row = [...names(columns), ...rowMarks];
  return `(SELECT ${row}, sign(sum(_sign))::INTEGER AS _sign FROM ${changes} GROUP BY ${row} HAVING sum(_sign) <> 0)`;
}

export function difference(columns: Schema, before: Relation, after: Relation): Relation {
  return netChanges(columns, unionAll([signed(before, -1), signed(after, 1)]));
}

export function applyChanges(rows: Relation, changes: Relation): Relation {
  return unionAll([`(FROM ${rows} ANTI JOIN ${withSign(changes, -1)} USING (_id))`, withSign(changes, 1)]);
}
