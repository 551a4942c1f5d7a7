import type { Hole, StreamEntry } from "../catalog/entries.ts";
import { laneOf, type Offsets, offsetsOf, type Span } from "../catalog/offsets.ts";
import { limits } from "../limits.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import { inOffsets } from "../sql/offsets-sql.ts";
import type { Session } from "../sql/session.ts";
import { ident, micros, type Relation } from "../sql/text.ts";
import { isAccepted } from "./decode.ts";

/**
 * The offsets that `skipOlderThan` gives up on, judged from a stretch of backlog that was just decoded: in
 * each partition, all that come before its first recent record. Age counts back from the newest record.
 */
export async function findSkipped(
  sql: Session,
  stream: StreamSpec,
  entry: StreamEntry,
  table: Relation,
  read: readonly Hole[],
): Promise<Offsets> {
  const spans = read.filter((hole) => !hole.wanted);
  if (stream.skipOlderThanMs === undefined || spans.length === 0) return {};
  const onTimeUntil = micros(Math.max(...spans.map((hole) => hole.times.to)));
  // An on-time record can be this far behind one before it, so nothing recent lies behind the cut.
  const age = micros(stream.skipOlderThanMs + stream.latenessMs);
  const rows = await sql.numbers(`
    WITH r AS (SELECT _source, _partition, _offset, epoch_us(${ident(stream.time)}) AS t FROM ${table}
        WHERE ${isAccepted} AND ${inOffsets(offsetsOf(spans))}),
      cut AS (SELECT greatest(max(t) FILTER (t < ${onTimeUntil}), ${micros(entry.newest)}) - ${age} AS cut FROM r),
      lanes AS (SELECT _source, _partition, coalesce(min(_offset) FILTER (t >= cut), max(_offset) + 1) AS recent FROM r, cut GROUP BY ALL)
    SELECT _source, _partition, recent, count(*) FROM r JOIN lanes USING (_source, _partition) WHERE _offset < recent GROUP BY ALL`);
  const skipped = rows.flatMap(([source = 0, partition = 0, recent = 0, old = 0]): Span[] => {
    const lane = laneOf(source, partition);
    const lowest = Math.min(...spans.filter((span) => span.lane === lane).map((span) => span.from));
    const unread = entry.holes.filter(
      (hole) => hole.lane === lane && hole.kind === "unread" && !hole.wanted && hole.from < recent,
    );
    const isSure = old >= limits.skipEvidenceRecords || unread.every((hole) => hole.from >= lowest);
    return isSure ? unread.map((hole) => ({ lane, from: hole.from, to: Math.min(hole.to, recent) })) : [];
  });
  return offsetsOf(skipped);
}
