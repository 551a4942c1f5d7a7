import type { Schema } from "../../base/schema/data-type.ts";
import { type Carried, rowMarks } from "../../sql/changes.ts";
import { ident, names, type Relation, structOf } from "../../sql/text.ts";
import type { Checking } from "../common/evaluation/evaluation.ts";
import { place, placeOf } from "../common/place.ts";
import type { LookupStep } from "../lookup/step.ts";
import { whereRows } from "../where/evaluator.ts";
import type { WhereStep } from "../where/step.ts";
import { type PairCondition, pairColumns } from "./pairing.ts";
import type { JoinStep } from "./step.ts";

// The bulk form of a join's `where`. A pair is a row with the left's columns and time, and the right row in a struct.

export type Conditional = (JoinStep | LookupStep) & { readonly where: PairCondition };

export function hasCondition<S extends JoinStep | LookupStep>(step: S): step is S & Conditional {
  return step.where !== undefined;
}

/** The condition as a `where` step over the pairs. So a pair on which it fails is a reject of the join, and no match. */
export function conditionStepOf(step: Conditional): WhereStep {
  const columns = pairColumns(step.where.partner, step.left.columns, rightColumnsOf(step));
  return {
    kind: "where",
    input: { ...step, columns },
    condition: step.where.condition,
    columns,
    [place]: placeOf(step),
  };
}

function rightColumnsOf(step: Conditional): Schema {
  return step.kind === "join" ? step.right.columns : step.table.columns;
}

const pairMarks: Carried = [...rowMarks, "_leftId", "_rightId", "_rightTime"];

/**
 * The pairs that pass the condition, each with `_leftId`, `_rightId` and `_rightTime`. `candidates` is a FROM clause that
 * has the left row of each pair as `_l`, and the right one as `_r`.
 */
export function passingPairs(checking: Checking, step: Conditional, candidates: string): Promise<Relation> {
  const partner = `${structOf(rightColumnsOf(step), "_r.")} AS ${ident(step.where.partner)}`;
  // A left row meets only one of a table's rows.
  const id = step.kind === "join" ? "_l._id || '&' || _r._id" : "_l._id";
  const pairs = `(SELECT ${names(step.left.columns, "_l.")}, ${partner}, _l._time, ${id} AS _id,
    _l._id AS _leftId, _r._id AS _rightId, _r._time AS _rightTime FROM ${candidates})`;
  return whereRows(checking, conditionStepOf(step), pairs, pairMarks);
}
