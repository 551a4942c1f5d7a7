import { invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { formatInstant } from "../../base/time/instant.ts";
import type { Session } from "../../sql/session.ts";
import { ident, micros, partitionBy, type Relation } from "../../sql/text.ts";
import { keysEqual } from "./join-sql.ts";
import { buildsPairs, type JoinStep } from "./step.ts";

/** Few enough for DuckDB to count in an array, with no hash table. */
const bucketMask = 2047;

/**
 * Refuses a join in which a left record has too many partners, before any pair is built. One pass over the
 * right side's keys clears a normal join; only the keys in crowded buckets are sorted and looked at exactly.
 */
export async function checkPartners(sql: Session, step: JoinStep, left: Relation, right: Relation): Promise<void> {
  if (!buildsPairs(step)) return;
  const keys = [...new Set(step.rightKeys)].map(ident);
  const keyed = `(SELECT ${keys}, _time, (hash(${keys}) & ${bucketMask})::SMALLINT AS _bucket FROM ${right}
    WHERE ${keys.map((key) => `${key} IS NOT NULL`).join(" AND ")})`;
  const crowded = await sql.numbers(
    `SELECT _bucket FROM ${keyed} GROUP BY ALL HAVING count(*) > ${limits.partnersMax}`,
  );
  if (crowded.length === 0) return;
  // A left record is over the limit when its first partner, and the one that many places later, are both in range.
  const later = `lead(_time, ${limits.partnersMax}) OVER (${partitionBy(step.rightKeys)} ORDER BY _time)`;
  const runs = await sql.table(`(SELECT ${keys}, _time, min(_last) AS _last
    FROM (SELECT *, ${later} AS _last FROM ${keyed} WHERE _bucket IN (${crowded.flat()}))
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
