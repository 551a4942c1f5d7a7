import { invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { formatInstant } from "../../base/time/instant.ts";
import type { Session } from "../../sql/session.ts";
import { ident, micros, partitionBy, type Relation } from "../../sql/text.ts";
import { keysEqual, type Sides } from "./join-sql.ts";
import { buildsPairs, type JoinStep } from "./step.ts";

/** Few enough for DuckDB to count in an array, with no hash table. */
const bucketMask = 2047;

/**
 * Refuses a join in which a left record has too many partners, before any pair is built. One pass over the
 * right side's keys clears a normal join; only the keys in crowded buckets are sorted and looked at exactly.
 * That pass also shows whether keys are busy.
 */
export async function checkPartners(sql: Session, step: JoinStep, left: Relation, right: Relation): Promise<Sides> {
  if (!buildsPairs(step)) return { left, right, hasBusyKeys: false };
  const keys = keyColumnsOf(step);
  const keyed = `(SELECT ${keys}, _time, (hash(${keys}) & ${bucketMask})::SMALLINT AS _bucket FROM ${right}
    WHERE ${keys.map((key) => `${key} IS NOT NULL`).join(" AND ")})`;
  const buckets = await sql.numbers(`SELECT _bucket, count(*) FROM ${keyed} GROUP BY ALL`);
  const crowded = buckets.filter(([, rows = 0]) => rows > limits.partnersMax).map(([bucket]) => bucket);
  if (crowded.length > 0) await checkCrowded(sql, step, left, `(FROM ${keyed} WHERE _bucket IN (${crowded}))`);
  const hasBusyKeys = rowsPerKey(buckets.map(([, rows = 0]) => rows)) > limits.busyJoinKeyRows;
  return { left, right, hasBusyKeys };
}

function keyColumnsOf({ rightKeys }: JoinStep): string[] {
  return [...new Set(rightKeys)].map(ident);
}

/**
 * Estimates how many rows an average row's key has. Rows with different keys spread evenly over the buckets, so the pairs
 * that share a bucket beyond an even spread's are those that share a key.
 */
function rowsPerKey(bucketSizes: readonly number[]): number {
  const rows = bucketSizes.reduce((sum, size) => sum + size, 0);
  const pairsInBuckets = bucketSizes.reduce((sum, size) => sum + size * size, 0);
  return (pairsInBuckets - (rows * rows) / (bucketMask + 1)) / Math.max(rows, 1);
}

async function checkCrowded(sql: Session, step: JoinStep, left: Relation, crowded: Relation): Promise<void> {
  const keys = keyColumnsOf(step);
  // A left record is over the limit when its first partner, and the one that many places later, are both in range.
  const later = `lead(_time, ${limits.partnersMax}) OVER (${partitionBy(step.rightKeys)} ORDER BY _time)`;
  const runs = await sql.table(`(SELECT ${keys}, _time, min(_last) AS _last
    FROM (SELECT *, ${later} AS _last FROM ${crowded})
    WHERE _last - _time <= ${micros(step.beforeMs + step.afterMs)} GROUP BY ALL)`);
  if (runs.rows === 0) return;
  const key = `left(to_json([${step.leftKeys.map((name) => `_l.${ident(name)}::VARCHAR`)}])::VARCHAR, 200)`;
  const [found] = await sql.rows(`SELECT ${key}, _l._time // 1000 FROM ${left} _l ASOF JOIN ${runs.name} _r
    ON ${keysEqual(step)} AND _l._time - ${micros(step.beforeMs)} <= _r._time
    WHERE _r._last <= _l._time + ${micros(step.afterMs)} LIMIT 1`);
  if (!found) return;
  throw invalid(
    `In join "${step.name}", the record with the key ${found[0]} at ${formatInstant(Number(found[1]))} has over ${limits.partnersMax} partners, which is the limit.`,
    step.where
      ? 'They count before "where" is applied. Filter the right side before the join, join on more columns, or narrow "within".'
      : 'Filter that key out, join on more columns, narrow "within", or use pick: "first" or "latest".',
  );
}
