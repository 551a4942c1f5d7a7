import { foreverMs } from "../../base/time/duration.ts";
import { floorTo } from "../../sql/floor-to.ts";
import { ident, micros, names, partitionBy, type Relation, structOf } from "../../sql/text.ts";
import type { Conditional } from "./condition.ts";
import { keepsPartner, keepsUnmatched, type Pairing } from "./pairing.ts";
import type { JoinStep } from "./step.ts";

// In all of this SQL, the left row is `_l` and the right one is `_r`.

export function keysEqual({ leftKeys, rightKeys }: Pick<JoinStep, "leftKeys" | "rightKeys">): string {
  return leftKeys.map((key, at) => `_l.${ident(key)} = _r.${ident(rightKeys[at] ?? "")}`).join(" AND ");
}

function inReach(step: JoinStep): string {
  return `_r._time >= _l._time - ${micros(step.beforeMs)} AND _r._time <= _l._time + ${micros(step.afterMs)}`;
}

/** The rows of a join's two sides. */
export interface Sides {
  readonly left: Relation;
  readonly right: Relation;
  /** Whether keys have so many rows that their pairs should be sought by time too. */
  readonly hasBusyKeys: boolean;
}

/** A FROM clause with each pair of rows that have the same keys and are in range. */
export function pairsInRange(
  step: JoinStep,
  { left, right, hasBusyKeys }: Sides,
  how: "INNER" | "LEFT" = "INNER",
): string {
  const isPair = `${keysEqual(step)} AND ${inReach(step)}`;
  const widthMs = step.beforeMs + step.afterMs + 1;
  if (!hasBusyKeys || isEndless(step)) return `${left} _l ${how} JOIN ${right} _r ON ${isPair}`;
  // A hash join tries every pair of one key. So time is cut into periods as long as the range, and a right row is listed
  // under the two in which a left row that reaches it can be.
  const first = floorTo(`_time - ${micros(step.afterMs)}`, widthMs);
  const listed = `(SELECT *, ${first} + unnest([0, ${micros(widthMs)}]) AS _period FROM ${right})`;
  return `${left} _l ${how} JOIN ${listed} _r ON ${floorTo("_l._time", widthMs)} = _r._period AND ${isPair}`;
}

function isEndless({ beforeMs, afterMs }: JoinStep): boolean {
  return beforeMs === foreverMs || afterMs === foreverMs;
}

/** Each left row, beside a row that may be its partner. */
export interface Candidates {
  readonly from: string;
  /** Whether it is. It is never null. */
  readonly isFound: string;
  /** The partner, as a struct. */
  readonly partner: string;
  readonly id: string;
}

/** The rows that a join's type makes of its left rows. */
export function leftRowsSql({ name, left, type }: Pairing, { from, isFound, partner, id }: Candidates): Relation {
  const nested = `${type === "inner" ? partner : `CASE WHEN ${isFound} THEN ${partner} END`} AS ${ident(name)}`;
  const columns = [...names(left.columns, "_l."), ...(keepsPartner(type) ? [nested] : [])];
  const isKept = type === "anti" ? `NOT (${isFound})` : keepsUnmatched(type) ? "true" : isFound;
  return `(SELECT ${columns}, _l._time, ${id} AS _id FROM ${from} WHERE ${isKept})`;
}

/** The candidates of a join with no condition. */
export function candidatesInRange(step: JoinStep, sides: Sides): Candidates {
  const { left, right } = sides;
  const partner = structOf(step.right.columns, "_r.");
  if (step.pick === "all") {
    const from = pairsInRange(step, sides, keepsUnmatched(step.type) ? "LEFT" : "INNER");
    return { from, isFound: "_r._time IS NOT NULL", partner, id: "_l._id || '&' || coalesce(_r._id, '')" };
  }
  // An as-of join never builds the pairs that it would discard, however many partners are in range.
  const [tie, edge] =
    step.pick === "first"
      ? ["ASC", `_l._time - ${micros(step.beforeMs)} <= _r._time`]
      : ["DESC", `_l._time + ${micros(step.afterMs)} >= _r._time`];
  const untied = keepsPartner(step.type)
    ? `(FROM ${right} QUALIFY row_number() OVER (${partitionBy([...step.rightKeys, "_time"])} ORDER BY _id ${tie}) = 1)`
    : right;
  const from = `${left} _l ASOF LEFT JOIN ${untied} _r ON ${keysEqual(step)} AND ${edge}`;
  return { from, isFound: `_r._time IS NOT NULL AND ${inReach(step)}`, partner, id: "_l._id" };
}

/** The candidates of a join with a condition, given its `passingPairs`. */
export function candidatesAmong(step: Conditional, left: Relation, passing: Relation): Candidates {
  const isPerPair = step.kind === "join" && step.pick === "all";
  const order = step.kind === "join" && step.pick === "latest" ? "DESC" : "ASC";
  const picked = `(FROM ${passing} QUALIFY row_number() OVER (PARTITION BY _leftId ORDER BY _rightTime ${order}, _rightId ${order}) = 1)`;
  return {
    from: `${left} _l LEFT JOIN ${isPerPair || step.kind === "lookup" ? passing : picked} _r ON _l._id = _r._leftId`,
    isFound: "_r._leftId IS NOT NULL",
    partner: `_r.${ident(step.where.partner)}`,
    id: isPerPair ? "_l._id || '&' || coalesce(_r._rightId, '')" : "_l._id",
  };
}

/** The right rows that no left row has in range. */
export function rightsOutOfRange(step: JoinStep, left: Relation, right: Relation): Relation {
  return `(SELECT _r.* FROM ${right} _r ASOF LEFT JOIN ${left} _l
    ON ${keysEqual(step)} AND _r._time - ${micros(step.afterMs)} <= _l._time WHERE (${inReach(step)}) IS NOT true)`;
}

/** A full join's rows. As in a union, an id ends in the number of its side, since both sides may have the same ids. */
export function fullJoinSql(step: JoinStep, leftRows: Relation, loneRights: Relation): Relation {
  const partner = `${structOf(step.right.columns, "_r.")} AS ${ident(step.name)}`;
  return `(SELECT * REPLACE (_id || '+0' AS _id) FROM ${leftRows} UNION ALL BY NAME
    SELECT ${partner}, _time, _id || '+1' AS _id FROM ${loneRights} _r)`;
}
