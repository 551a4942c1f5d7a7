import type { Counts } from "../catalog/entries.ts";
import { parseLane, type Span } from "../catalog/offsets.ts";
import { sumCounts } from "../catalog/streams.ts";
import { limits } from "../limits.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import type { Session } from "../sql/session.ts";
import { ident, micros, type Relation } from "../sql/text.ts";
import type { Bucket } from "../time/buckets.ts";
import { allTime } from "../time/ranges.ts";
import { isAccepted } from "./decode.ts";

/** A span whose records count as on time if dated before `onTimeUntil`. */
export interface NotedSpan extends Span {
  readonly onTimeUntil: number;
}

export interface Measured extends Counts {
  readonly times: readonly Bucket[];
  /** Each span with its newest on-time event time. */
  readonly spans: readonly (Span & { readonly newest: number })[];
}

/** Records this close in time always share a bucket. */
const grainUs = 1_000_000;

/** What the catalog needs to know of decoded records. */
export async function measure(
  sql: Session,
  stream: StreamSpec,
  table: Relation,
  spans: readonly NotedSpan[],
): Promise<Measured> {
  if (spans.length === 0) return { ...sumCounts([]), times: [], spans: [] };
  const time = `CASE WHEN ${isAccepted} THEN epoch_us(${ident(stream.time)}) END`;
  const noted = spans.map(({ lane, from, to, onTimeUntil }, at) => {
    const { source, partition } = parseLane(lane);
    return `(${at}, ${source}, ${partition}, ${from}::BIGINT, ${to}::BIGINT, ${micros(onTimeUntil)})`;
  });
  const rows =
    await sql.numbers(`SELECT n.span, count(t), count(_reject), count(*) FILTER (_dead), min(t) // 1000, max(t) // 1000,
      max(t) FILTER (t < n.until) // 1000
    FROM (SELECT _source, _partition, _offset, _reject, _dead, ${time} AS t FROM ${table})
    JOIN (VALUES ${noted}) n(span, source, part, low, high, until) ON _source = n.source AND _partition = n.part
    WHERE _offset >= n.low AND _offset < n.high GROUP BY n.span`);
  const column = (at: number): number[] =>
    rows.map((row) => row[at] ?? Number.NaN).filter((value) => !Number.isNaN(value));
  const counts = sumCounts(
    rows.map(([, accepted = 0, rejected = 0, tombstones = 0]) => ({ accepted, rejected, tombstones })),
  );
  const whole = { from: Math.min(...column(4)), to: Math.max(...column(5)) + 1, rows: counts.accepted };
  const newest = new Map(rows.filter((row) => !Number.isNaN(row[6])).map((row) => [row[0], row[6]]));
  const isCompact = (whole.to - whole.from) * 1000 <= grainUs;
  return {
    ...counts,
    times:
      counts.accepted === 0 ? [] : isCompact ? [whole] : await bucketsOf(sql, `(SELECT ${time} AS t FROM ${table})`),
    spans: spans.map(({ lane, from, to }, at) => ({ lane, from, to, newest: newest.get(at) ?? allTime.from })),
  };
}

/** Groups times into buckets, cut at the widest gaps between them. */
async function bucketsOf(sql: Session, times: Relation): Promise<Bucket[]> {
  const rows = await sql.numbers(`
    WITH grains AS (SELECT min(t) AS low, max(t) AS high, count(*) AS n FROM ${times} WHERE t IS NOT NULL GROUP BY t // ${grainUs}),
      gaps AS (SELECT *, coalesce(low - lag(high) OVER (ORDER BY low), 0) AS gap FROM grains),
      cuts AS (SELECT *, gap > ${grainUs} AND row_number() OVER (ORDER BY gap DESC, low) < ${limits.timeBucketsMax} AS cut FROM gaps)
    SELECT min(low) // 1000, max(high) // 1000 + 1, sum(n)
    FROM (SELECT *, sum(cut::INTEGER) OVER (ORDER BY low) AS bucket FROM cuts) GROUP BY bucket ORDER BY 1`);
  return rows.map(([from = 0, to = 0, count = 0]) => ({ from, to, rows: count }));
}
