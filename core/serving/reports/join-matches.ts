import { type Ranges, widen } from "../../base/time/ranges.ts";
import { expiredHistory, vanishedTimes } from "../../catalog/stream/holes.ts";
import type { KeyTest } from "../../catalog/stream/key-bounds.ts";
import { distortedBy } from "../../operators/common/analysis/reach.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import { withFallbacks } from "../../operators/common/evaluation/fallbacks.ts";
import { rowsOf } from "../../operators/evaluate.ts";
import { type Conditional, hasCondition, passingPairs } from "../../operators/join/condition.ts";
import { pairsInRange } from "../../operators/join/join-sql.ts";
import { checkPartners } from "../../operators/join/partners.ts";
import type { JoinStep } from "../../operators/join/step.ts";
import { tableNameOf, timesLookingUp } from "../../operators/lookup/analysis.ts";
import { versionsInForce } from "../../operators/lookup/evaluator.ts";
import type { LookupStep } from "../../operators/lookup/step.ts";
import type { Step } from "../../operators/step.ts";
import { versionTimesFor } from "../../operators/table/versions-sql.ts";
import { isoText } from "../../sql/convert.ts";
import { ident, inRanges, micros, quote, type Relation } from "../../sql/text.ts";
import type { Side } from "./join-sides.ts";
import type { KeySearch } from "./key-search.ts";

export const failedCondition = "a partner was there but failed the condition";

/** One side's records at some times, each with the `_delay` to its first partner, or else perhaps a `_miss`. */
export async function withMatches(
  evaluation: Evaluation,
  side: Side,
  times: Ranges,
  search: KeySearch,
): Promise<Relation> {
  const { step, own, ownKeys, other, otherKeys, beforeMs, afterMs } = side;
  const read = async (input: Step, keys: readonly string[], at: Ranges): Promise<Relation> =>
    `(FROM ${await readStep(evaluation, input, at, search.tests(input, keys))} WHERE ${search.filter(keys)})`;
  const records = await read(own, ownKeys, times);
  if (step.kind === "lookup") return withVersions(evaluation, step, records, times, search);

  const others = await read(other, otherKeys, widen(times, beforeMs, afterMs));
  const intact = `(FROM ${others} WHERE ${isIntact(evaluation, other, "_time")})`;
  const inRange = withFirstInRange(evaluation, side, records, intact);
  if (!hasCondition(step)) return inRange;

  const isLeft = side.side === "left";
  const passing = await pairsThatPass(evaluation, step, isLeft ? records : intact, isLeft ? intact : records);
  const firstPartners = isLeft
    ? `(SELECT _leftId AS _own, min(_rightTime - _time) AS _passingDelay FROM ${passing} GROUP BY ALL)`
    : `(SELECT _rightId AS _own, min(_time - _rightTime) AS _passingDelay FROM ${passing} GROUP BY ALL)`;
  return withConditionApplied(inRange, firstPartners);
}

/** The `passingPairs` among some rows of each side. */
export async function pairsThatPass(
  evaluation: Evaluation,
  step: JoinStep & Conditional,
  left: Relation,
  right: Relation,
): Promise<Relation> {
  const sides = await checkPartners(evaluation.task.sql, step, left, right);
  return passingPairs(evaluation, step, pairsInRange(step, sides));
}

/** Unmatches the records that `passed` doesn't list. It has each one's id as `_own`, and its `_passingDelay`. */
function withConditionApplied(records: Relation, passed: Relation): Relation {
  return `(SELECT _a.* REPLACE (CASE WHEN _delay IS NOT NULL THEN _passingDelay END AS _delay,
    CASE WHEN _delay IS NOT NULL AND _own IS NULL THEN ${quote(failedCondition)} ELSE _miss END AS _miss)
    FROM ${records} _a LEFT JOIN ${passed} ON _id = _own)`;
}

function readStep(evaluation: Evaluation, step: Step, times: Ranges, keys: readonly KeyTest[]): Promise<Relation> {
  return withFallbacks(evaluation, () => rowsOf(evaluation, step, times, evaluation.coverage, keys));
}

function withFirstInRange(evaluation: Evaluation, side: Side, records: Relation, others: Relation): Relation {
  const { own, ownKeys, otherKeys, beforeMs, afterMs } = side;
  const equal = ownKeys.map((key, at) => `_a.${ident(key)} = _b.${ident(otherKeys[at] ?? "")}`).join(" AND ");
  const matches = `${isIntact(evaluation, own, "_a._time")} AND _b._time <= _a._time + ${micros(afterMs)}`;
  // The ASOF join finds the first candidate from the start of a record's range. It matches unless it is past the end.
  return `(SELECT _a.*, CASE WHEN ${matches} THEN _b._time - _a._time END AS _delay, NULL::VARCHAR AS _miss FROM ${records} _a
    ASOF LEFT JOIN (SELECT ${[...new Set(otherKeys)].map(ident)}, _time FROM ${others}) _b
    ON ${equal} AND _a._time - ${micros(beforeMs)} <= _b._time)`;
}

/** For a join with a table. Each record also gets the id of the version that was in force, as `_partner`. */
async function withVersions(
  evaluation: Evaluation,
  lookup: LookupStep,
  records: Relation,
  times: Ranges,
  search: KeySearch,
): Promise<Relation> {
  const { table, left, leftKeys } = lookup;
  // A truncate has no key, and may be in any file.
  const tests = table.isCaptured ? [] : search.tests(table.input, table.keys);
  const all = await readStep(evaluation, table.input, versionTimesFor(table, times), tests);
  const stored = `(FROM ${all} WHERE ${search.filter(table.keys)} OR _change = 'truncate')`;
  const { from, isFound } = versionsInForce(lookup, records, stored);
  const matches = `${isIntact(evaluation, left, "_l._time")} AND ${isFound}`;
  const hasNoKey = leftKeys.map((key) => `_l.${ident(key)} IS NULL`).join(" OR ");
  const miss = `CASE WHEN ${isFound} THEN NULL WHEN ${hasNoKey} THEN 'no key'
    WHEN _r._time IS NOT NULL THEN 'deleted at ' || ${isoText("make_timestamptz(_r._goneFrom)")}
    WHEN NOT ${inRanges("_l._time", timesOfExpiredVersions(evaluation, lookup))} THEN 'not yet created' END`;
  const found = `(SELECT _l.*, CASE WHEN ${matches} THEN _r._time - _l._time END AS _delay,
    CASE WHEN ${matches} THEN _r._id END AS _partner, ${miss} AS _miss FROM ${from})`;
  if (!hasCondition(lookup)) return found;
  const passing = await passingPairs(evaluation, lookup, `${from} WHERE ${isFound}`);
  return withConditionApplied(found, `(SELECT _leftId AS _own, _rightTime - _time AS _passingDelay FROM ${passing})`);
}

/** The times of the left rows whose version of a table may have expired. */
export function timesOfExpiredVersions({ snapshot }: Evaluation, lookup: LookupStep): Ranges {
  return timesLookingUp(lookup, expiredHistory(snapshot)(tableNameOf(lookup)));
}

function isIntact(evaluation: Evaluation, step: Step, time: string): string {
  return `NOT (${inRanges(time, distortedTimes(evaluation, step))})`;
}

/**
 * The times at which a step's rows can't be rebuilt, such as an aggregate's when some of its records have expired.
 * What the remaining records give may be a row that the job never had, so it is neither matched nor expired.
 */
export function distortedTimes({ snapshot, sessions }: Evaluation, step: Step): Ranges {
  return distortedBy(step, (stream) => vanishedTimes(snapshot, stream), sessions.extents);
}
