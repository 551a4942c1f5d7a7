import { micros, partitionBy, type Relation, structOf } from "../../sql/text.ts";
import { checkedPairs, readSide } from "../join/bulk.ts";
import { hasCondition } from "../join/condition.ts";
import { type Candidates, candidatesAmong, keysEqual, leftRowsSql } from "../join/join-sql.ts";
import type { Evaluator } from "../operator.ts";
import { resolvedVersions, versionTimesFor } from "../table/versions-sql.ts";
import { LiveLookup } from "./live.ts";
import type { LookupStep } from "./step.ts";

export const lookupEvaluator: Evaluator<LookupStep> = {
  async rows(step, request) {
    const { evaluation, times, inputRows } = request;
    const left = await readSide(request, step.left, times, hasCondition(step));
    const stored = await inputRows(step.table.input, versionTimesFor(step.table, times));
    const inForce = versionsInForce(step, left, stored);
    if (!hasCondition(step)) return leftRowsSql(step, inForce);
    const passing = await checkedPairs(evaluation, step, `${inForce.from} WHERE ${inForce.isFound}`);
    return leftRowsSql(step, candidatesAmong(step, left, passing));
  },
  live: (step, wiring) => new LiveLookup(step, wiring),
};

/** Each left row as `_l`, beside its key's last version by then, if there is one, as `_r`. That may be a removal. */
export function versionsInForce({ table, leftKeys, lagMs }: LookupStep, left: Relation, stored: Relation): Candidates {
  const asOf = lagMs ? `_l._time - ${micros(lagMs)}` : "_l._time";
  const untied = `(FROM ${resolvedVersions(table, stored)}
    QUALIFY row_number() OVER (${partitionBy([...table.keys, "_time"])} ORDER BY _id DESC) = 1)`;
  return {
    from: `${left} _l ASOF LEFT JOIN ${untied} _r ON ${keysEqual({ leftKeys, rightKeys: table.keys })} AND ${asOf} >= _r._time`,
    isFound: `(_r._time IS NOT NULL AND (_r._goneFrom IS NULL OR _r._goneFrom > ${asOf}))`,
    partner: structOf(table.columns, "_r."),
    id: "_l._id",
  };
}
