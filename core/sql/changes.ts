import type { Schema } from "../base/schema/data-type.ts";
import { windowColumns } from "../operators/aggregate/partials.ts";
import type { DistinctStep, JoinStep, TopStep } from "../operators/step.ts";
import { exprSql } from "./expr-sql.ts";
import { ident, micros, names, type Relation, structOf, unionAll } from "./text.ts";

/** Columns that ride along with a row: always `_time` and `_id`, and `_sign` on a change. */
export type Carried = readonly string[];
export const rowMarks: Carried = ["_time", "_id"];
export const changeMarks: Carried = [...rowMarks, "_sign"];

/** A record can reach a union by two ways, so its id says which. */
export function branchSql(input: Relation, branch: number): Relation {
  return `(SELECT * REPLACE (_id || '+${branch}' AS _id) FROM ${input})`;
}

export function partitionBy(keys: readonly string[]): string {
  return keys.length === 0 ? "" : `PARTITION BY ${keys.map(ident)}`;
}

export function distinctSql(step: DistinctStep, input: Relation): Relation {
  const previous = `lag(_time) OVER (${partitionBy(step.keys)} ORDER BY _time, _id)`;
  return `(FROM ${input} QUALIFY coalesce(_time - ${previous} > ${micros(step.withinMs)}, true))`;
}

/** `windowed` has a row for each of the input's in each window, with `_start` and `_end`. */
export function topSql(step: TopStep, windowed: Relation): Relation {
  const framed = step.window.kind !== "own" && step.window.kind !== "all";
  const kept = Object.keys(step.columns).filter((name) => !framed || (name !== "windowStart" && name !== "windowEnd"));
  const order = `${partitionBy(["_start", ...step.keys])} ORDER BY ${exprSql(step.by)} DESC NULLS LAST, _time, _id`;
  const best = `(FROM ${windowed} QUALIFY row_number() OVER (${order}) <= ${step.count})`;
  // The window goes last, so that ties with other rows still break by position.
  const id = framed ? "_id || '@' || (_start // 1000)" : "_id";
  return `(SELECT ${[...(framed ? windowColumns : []), ...kept.map(ident)]}, _start AS _time, ${id} AS _id FROM ${best})`;
}

export function keysEqual(step: JoinStep, left: string, right: string): string {
  return step.leftKeys
    .map((key, at) => `${left}.${ident(key)} = ${right}.${ident(step.rightKeys[at] ?? "")}`)
    .join(" AND ");
}

export function inReach(step: JoinStep, left: string, right: string): string {
  return `${right}._time >= ${left}._time - ${micros(step.beforeMs)} AND ${right}._time <= ${left}._time + ${micros(step.afterMs)}`;
}

export function joinSql(step: JoinStep, left: Relation, right: Relation): Relation {
  const own = names(step.left.columns, "_l.");
  const partner = structOf(step.right.columns, "_r.");
  const found = inReach(step, "_l", "_r");
  const nested = (matched: string): string =>
    `${step.type === "left" ? `CASE WHEN ${matched} THEN ${partner} END` : partner} AS ${ident(step.name)}`;
  if (step.pick === "all") {
    const id = "_l._id || '&' || coalesce(_r._id, '')";
    return `(SELECT ${own}, ${nested("_r._time IS NOT NULL")}, _l._time, ${id} AS _id FROM ${left} _l
      ${step.type === "left" ? "LEFT" : ""} JOIN ${right} _r ON ${keysEqual(step, "_l", "_r")} AND ${found})`;
  }
  // An as-of join never builds the pairs that it would discard, however many partners are in range.
  const [tie, edge] =
    step.pick === "first"
      ? ["ASC", `_l._time - ${micros(step.beforeMs)} <= _r._time`]
      : ["DESC", `_l._time + ${micros(step.afterMs)} >= _r._time`];
  const untied = `(FROM ${right} QUALIFY row_number() OVER (${partitionBy([...step.rightKeys, "_time"])} ORDER BY _id ${tie}) = 1)`;
  return `(SELECT ${own}, ${nested(found)}, _l._time, _l._id FROM ${left} _l
    ASOF LEFT JOIN ${untied} _r ON ${keysEqual(step, "_l", "_r")} AND ${edge} WHERE ${step.type === "left" ? "true" : found})`;
}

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
