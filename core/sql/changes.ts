import type { Schema } from "../base/schema/data-type.ts";
import { names, type Relation, unionAll } from "./text.ts";

/** Rows with a `_sign`: 1 for an addition, and -1 for a retraction. An id has at most one of each. */
export interface Changes {
  readonly rows: Relation;
  /** False if there can be no retractions among them, which saves work. */
  readonly mayRetract: boolean;
}

/** Columns that ride along with a row: always `_time` and `_id`, and `_sign` on a change. */
export type Carried = readonly string[];
export const rowMarks: Carried = ["_time", "_id"];
export const changeMarks: Carried = [...rowMarks, "_sign"];

/** Makes additions or retractions of some rows. */
export function signed(rows: Relation, sign: 1 | -1): Relation {
  return `(SELECT *, ${sign} AS _sign FROM ${rows})`;
}

/** Only the additions or only the retractions, as plain rows. */
export function withSign(changes: Relation, sign: 1 | -1): Relation {
  return `(SELECT * EXCLUDE (_sign) FROM ${changes} WHERE _sign = ${sign})`;
}

/** Cancels each retraction against an equal addition, leaving at most one of each sign for an id. */
export function netChanges(columns: Schema, changes: Relation): Relation {
  const row = [...names(columns), ...rowMarks];
  return `(SELECT ${row}, sign(sum(_sign))::INTEGER AS _sign FROM ${changes} GROUP BY ${row} HAVING sum(_sign) <> 0)`;
}

/** The changes that turn one set of rows into another. */
export function difference(columns: Schema, before: Relation, after: Relation): Relation {
  return netChanges(columns, unionAll([signed(before, -1), signed(after, 1)]));
}

export function applyChanges(rows: Relation, changes: Relation): Relation {
  return unionAll([`(FROM ${rows} ANTI JOIN ${withSign(changes, -1)} USING (_id))`, withSign(changes, 1)]);
}

/**
 * Signed rows as a patch: upserts and deletes by `_id`. An update arrives as a retraction and an addition with the same
 * id, of which the patch keeps only the addition. If the two rows are equal, it keeps neither.
 */
export function patchOf(columns: Schema, changes: Changes, revision: number): Relation {
  const isSameRow = [...names(columns), "_time"]
    .map((name) => `a.${name} IS NOT DISTINCT FROM b.${name}`)
    .join(" AND ");
  const isCancelled = `a._id = b._id AND a._sign = -b._sign AND (a._sign < 0 OR (${isSameRow}))`;
  const net = changes.mayRetract
    ? `(WITH _changes AS MATERIALIZED (FROM ${changes.rows}) FROM _changes a ANTI JOIN _changes b ON ${isCancelled})`
    : changes.rows;
  return `(SELECT *, _sign < 0 AS _deleted, ${revision}::BIGINT AS _order FROM ${net})`;
}
