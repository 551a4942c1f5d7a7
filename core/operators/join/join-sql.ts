import { ident, micros, names, partitionBy, type Relation, structOf } from "../../sql/text.ts";
import type { JoinStep } from "./step.ts";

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
