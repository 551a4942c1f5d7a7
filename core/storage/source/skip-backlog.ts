import { limits } from "../../base/limits.ts";
import type { Hole, StreamEntry } from "../../catalog/entries.ts";
import { type Offsets, offsetsOf, partitionKeyOf, type Span } from "../../catalog/offsets.ts";
import { progressBy, progressionOf } from "../../catalog/stream/confirmed-time.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { inOffsets } from "../../sql/offsets-sql.ts";
import { ident, micros, type Relation } from "../../sql/text.ts";
import type { CatalogTask } from "../tasks/task.ts";
import { isAccepted } from "./decode/decode.ts";
import { measure } from "./measure.ts";

/**
 * The offsets that `skipOlderThan` gives up on, judged from a stretch of backlog that was just decoded: in
 * each partition, all that come before its first recent record. Age counts back from the stream's confirmed time,
 * as it will be with that stretch.
 */
export async function findSkipped(
  { sql, catalog }: CatalogTask,
  stream: StreamSpec,
  entry: StreamEntry,
  table: Relation,
  read: readonly Hole[],
): Promise<Offsets> {
  const spans = read.filter((hole) => !hole.wanted);
  if (stream.skipOlderThanMs === undefined || spans.length === 0) return {};
  const noted = read.map((hole) => ({ ...hole, onTimeUntil: hole.times.to }));
  const measured = await measure(sql, stream, table, noted);
  const { confirmed } = progressBy(progressionOf(await catalog.snapshot(), stream.name), measured.spans);
  // An on-time record can be this far behind one before it, so nothing recent lies behind the cut.
  const cut = micros(confirmed - stream.skipOlderThanMs - stream.latenessMs);
  const rows = await sql.numbers(`
    WITH r AS (SELECT _source, _partition, _offset, epoch_us(${ident(stream.time)}) AS t FROM ${table}
        WHERE ${isAccepted} AND ${inOffsets(offsetsOf(spans))}),
      firsts AS (SELECT _source, _partition, coalesce(min(_offset) FILTER (t >= ${cut}), max(_offset) + 1) AS recent FROM r GROUP BY ALL)
    SELECT _source, _partition, recent, count(*) FROM r JOIN firsts USING (_source, _partition) WHERE _offset < recent GROUP BY ALL`);
  const skipped = rows.flatMap(([source = 0, partition = 0, firstRecent = 0, oldRecords = 0]): Span[] => {
    const key = partitionKeyOf(source, partition);
    const lowest = Math.min(...spans.filter((span) => span.lane === key).map((span) => span.from));
    const unread = entry.holes.filter(
      (hole) => hole.lane === key && hole.kind === "unread" && !hole.wanted && hole.from < firstRecent,
    );
    // A few old records may only be late. Offsets that we haven't seen are skipped only behind many old ones.
    const isSure = oldRecords >= limits.skipEvidenceRecords || unread.every((hole) => hole.from >= lowest);
    return isSure ? unread.map((hole) => ({ lane: key, from: hole.from, to: Math.min(hole.to, firstRecent) })) : [];
  });
  return offsetsOf(skipped);
}
