import type { DuckDBListValue, DuckDBValue } from "@duckdb/node-api";
import { limits } from "../../base/limits.ts";
import type { Bucket } from "../../base/time/buckets.ts";
import { mergeBuckets } from "../../base/time/buckets.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { Counts } from "../../catalog/entries.ts";
import { parsePartitionKey, type Span } from "../../catalog/offsets.ts";
import type { MeasuredSpan } from "../../catalog/stream/confirmed-time.ts";
import { confirmation } from "../../catalog/stream/confirmed-time.ts";
import { sumCounts } from "../../catalog/stream/read.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { snapshotsFrom } from "../../plan/table-spec.ts";
import type { Session } from "../../sql/session.ts";
import { ident, micros, type Relation } from "../../sql/text.ts";
import { isAccepted } from "./decode/decode.ts";

/** A span whose records count as on time if dated before `onTimeUntil`. */
export interface NotedSpan extends Span {
  readonly onTimeUntil: number;
}

export interface Measured extends Counts {
  readonly times: readonly Bucket[];
  readonly spans: readonly MeasuredSpan[];
}

/** A batch that has rows of a snapshot lists this among its times, since they can change any lookup from then on. */
export const snapshotBucket: Bucket = { from: snapshotsFrom, to: snapshotsFrom + 1, rows: 0 };

/**
 * A condition that a record's time says how far its stream has come. Among a database's changes a tombstone's doesn't: it
 * is the log's time, which is ahead of theirs by as much as the connector lags.
 */
export function showsProgressSql({ table }: StreamSpec): string {
  return table?.isCaptured ? "_change IS DISTINCT FROM 'tombstone'" : "true";
}

const grainUs = 1000 * limits.timeGrainMs;
/** How far from a span's end its last records are looked for, since not every offset has a record. */
const lastOffsetsMax = 1000;

/** Counts decoded messages and finds their event times, for the catalog. */
export async function measure(
  sql: Session,
  stream: StreamSpec,
  table: Relation,
  spans: readonly NotedSpan[],
): Promise<Measured> {
  if (spans.length === 0) return { ...sumCounts([]), times: [], spans: [] };
  const time = `CASE WHEN ${isAccepted} THEN epoch_us(${ident(stream.time)}) END`;
  const noted = spans.map(({ lane, from, to, onTimeUntil }, at) => {
    const { source, partition } = parsePartitionKey(lane);
    return `(${at}, ${source}, ${partition}, ${from}::BIGINT, ${to}::BIGINT, ${micros(onTimeUntil)})`;
  });
  const isProgress = "shows AND t < n.until";
  const rows = await sql.rows(`SELECT n.span, count(t), count(_reject), count(*) FILTER (_dead),
      min(t) // 1000, max(t) // 1000, max(t) FILTER (${isProgress}) // 1000, arg_max(_offset, t) FILTER (${isProgress}),
      arg_max(t, _offset, ${confirmation.records}) FILTER (${isProgress} AND _offset >= n.high - ${lastOffsetsMax})
    FROM (SELECT _source, _partition, _offset, _reject, _dead, ${time} AS t, ${showsProgressSql(stream)} AS shows FROM ${table})
    JOIN (VALUES ${noted}) n(span, source, part, low, high, until) ON _source = n.source AND _partition = n.part
    WHERE _offset >= n.low AND _offset < n.high GROUP BY n.span`);
  const found = new Map(rows.map(([span, ...values]) => [Number(span), readSummary(values)]));
  const summaries = [...found.values()];
  const counts = sumCounts(summaries);
  const whole = {
    from: Math.min(...summaries.map(({ earliest }) => earliest)),
    to: Math.max(...summaries.map(({ latest }) => latest)) + 1,
    rows: counts.accepted,
  };
  // Records that are all close in time make one bucket, which saves a second query.
  const isOneBucket = (whole.to - whole.from) * 1000 <= grainUs;
  let times: Bucket[] = [];
  if (counts.accepted > 0) times = isOneBucket ? [whole] : await bucketsOf(sql, `(SELECT ${time} AS t FROM ${table})`);
  if (stream.table?.isCaptured) {
    const snapshots = await sql.rows(`SELECT 1 FROM ${table} WHERE ${isAccepted} AND _change = 'snapshot' LIMIT 1`);
    if (snapshots.length > 0) times = mergeBuckets([snapshotBucket, ...times]);
  }
  return {
    ...counts,
    times,
    spans: spans.map(({ lane, from, to }, at) => {
      const { newest = allTime.from, newestOffset = from, lastTimes = [] } = found.get(at) ?? {};
      return { lane, from, to, newest, newestOffset, lastTimes };
    }),
  };
}

interface SpanSummary extends Counts, Omit<MeasuredSpan, keyof Span> {
  readonly earliest: number;
  readonly latest: number;
}

function readSummary(values: readonly DuckDBValue[]): SpanSummary {
  const [accepted, rejected, tombstones, earliest, latest, newest, newestOffset, lastFirst] = values;
  const lastMicros = (lastFirst as DuckDBListValue | null)?.items.toReversed() ?? [];
  return {
    accepted: Number(accepted),
    rejected: Number(rejected),
    tombstones: Number(tombstones),
    earliest: Number(earliest ?? allTime.to),
    latest: Number(latest ?? allTime.from),
    newest: Number(newest ?? allTime.from),
    newestOffset: Number(newestOffset ?? 0),
    lastTimes: lastMicros.map((time) => Number((time as bigint) / 1000n)),
  };
}

/** Groups the times `t`, in microseconds, into buckets, cut at the widest gaps between them. */
export async function bucketsOf(sql: Session, times: Relation): Promise<Bucket[]> {
  const rows = await sql.numbers(`
    WITH grains AS (SELECT min(t) AS low, max(t) AS high, count(*) AS n FROM ${times} WHERE t IS NOT NULL GROUP BY t // ${grainUs}),
      gaps AS (SELECT *, coalesce(low - lag(high) OVER (ORDER BY low), 0) AS gap FROM grains),
      cuts AS (SELECT *, gap > ${grainUs} AND row_number() OVER (ORDER BY gap DESC, low) < ${limits.timeBucketsMax} AS cut FROM gaps)
    SELECT min(low) // 1000, max(high) // 1000 + 1, sum(n)
    FROM (SELECT *, sum(cut::INTEGER) OVER (ORDER BY low) AS bucket FROM cuts) GROUP BY bucket ORDER BY 1`);
  return rows.map(([from = 0, to = 0, count = 0]) => ({ from, to, rows: count }));
}
