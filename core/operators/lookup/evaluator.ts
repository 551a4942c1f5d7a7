import { ident, names, partitionBy, type Relation, structOf } from "../../sql/text.ts";
import { checkedNow } from "../join/bulk.ts";
import type { Evaluator } from "../operator.ts";
import { resolvedVersions, versionTimesFor } from "../table/versions-sql.ts";
import { LiveLookup } from "./live.ts";
import type { LookupStep } from "./step.ts";

export const lookupEvaluator: Evaluator<LookupStep> = {
  async rows(step, { evaluation, times, inputRows }) {
    const left = await checkedNow(evaluation, step.left, await inputRows(step.left, times));
    const stored = await inputRows(step.table.input, versionTimesFor(step.table, times));
    const partner = structOf(step.table.columns, "_r.");
    const isLeft = step.type === "left";
    return `(SELECT ${names(step.left.columns, "_l.")}, ${isLeft ? `CASE WHEN ${isFound} THEN ${partner} END` : partner} AS ${ident(step.name)},
      _l._time, _l._id FROM ${withVersionsInForce(step, left, stored)} WHERE ${isLeft ? "true" : isFound})`;
  },
  live: (step, wiring) => new LiveLookup(step, wiring),
};

/** A FROM clause that has each left row as `_l`, beside its key's last version by then, if there is one, as `_r`. */
export function withVersionsInForce({ table, leftKeys }: LookupStep, left: Relation, stored: Relation): string {
  const equal = leftKeys.map((key, at) => `_l.${ident(key)} = _r.${ident(table.keys[at] ?? "")}`).join(" AND ");
  const untied = `(FROM ${resolvedVersions(table, stored)}
    QUALIFY row_number() OVER (${partitionBy([...table.keys, "_time"])} ORDER BY _id DESC) = 1)`;
  return `${left} _l ASOF LEFT JOIN ${untied} _r ON ${equal} AND _l._time >= _r._time`;
}

/** A condition, over that clause, that the table had a row. */
export const isFound = "(_r._time IS NOT NULL AND (_r._goneFrom IS NULL OR _r._goneFrom > _l._time))";
