import { type Bucket, joinBuckets } from "../../base/time/buckets.ts";
import { formatInstant, formatRange } from "../../base/time/instant.ts";
import { allTime, hull, overlaps, type Range } from "../../base/time/ranges.ts";
import type { Batch, Hole, StreamEntry } from "../../catalog/entries.ts";
import { byPartition, parsePartitionKey } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { streamIn } from "../../catalog/streams/read.ts";
import type { Store } from "../../ports/store.ts";
import type { CatalogReport, HoleReport, SegmentReport } from "./reports.ts";

/** Records of one tier that are this close are shown as one range. */
const shownGapMs = 3_600_000;

export function holeReport({ kind, lane, from, to, times, accepted = false }: Hole): HoleReport {
  return {
    kind,
    ...parsePartitionKey(lane),
    fromOffset: String(from),
    toOffset: String(to),
    ...formatRange(times),
    accepted,
  };
}

function holesOf(entry: StreamEntry, range: Range): HoleReport[] {
  const unreachable = byPartition(entry.partitions).flatMap(([lane, { unreachable, end }]): HoleReport[] =>
    unreachable
      ? [
          {
            ...holeReport({
              kind: "unread",
              lane,
              from: end,
              to: end,
              times: { from: unreachable.since, to: allTime.to },
            }),
            toOffset: null,
          },
        ]
      : [],
  );
  const isAll = range.from === allTime.from && range.to === allTime.to;
  return [...entry.holes.filter((hole) => isAll || overlaps([hole.times], [range])).map(holeReport), ...unreachable];
}

/**
 * Which tier holds which times. Ranges that reach into `range` are shown whole, so that their rows are exact.
 * With `gapMs`, a range ends at any longer stretch without records.
 */
export function catalogReport(snapshot: Snapshot, stream: string, range: Range, gapMs?: number): CatalogReport {
  const bucketsOf = (batches: readonly Batch[]): Bucket[] =>
    joinBuckets(
      batches.flatMap((batch) => batch.times),
      gapMs ?? shownGapMs,
    );
  const [archive, log] = [bucketsOf(snapshot.all("segment", stream)), bucketsOf(snapshot.all("read", stream))];
  const ranges: (Bucket & { tier: CatalogReport["ranges"][number]["tier"] })[] = [];
  for (const bucket of joinBuckets([...archive, ...log], -1).filter((found) => overlaps([found], [range]))) {
    const tier = !overlaps([bucket], log) ? "archive" : overlaps([bucket], archive) ? "both" : "log";
    const last = ranges.at(-1);
    if (last?.tier === tier && bucket.from - last.to <= (gapMs ?? Infinity))
      ranges[ranges.length - 1] = { ...last, to: bucket.to, rows: last.rows + bucket.rows };
    else ranges.push({ ...bucket, tier });
  }
  const entry = streamIn(snapshot, stream);
  const expired = hull(entry.expired.times).find((times) => overlaps([times], [range]));
  return {
    ranges: ranges.map(({ tier, rows, ...times }) => ({ ...formatRange(times), tier, rows })),
    holes: holesOf(entry, range),
    ...(expired && { expired: { ...formatRange(expired), rows: entry.expired.accepted } }),
  };
}

export function segmentReports(snapshot: Snapshot, store: Store, stream: string, range: Range): SegmentReport[] {
  return snapshot
    .all("segment", stream)
    .filter(({ times }) => times.length === 0 || overlaps(times, [range]))
    .sort((a, b) => (a.times[0]?.from ?? 0) - (b.times[0]?.from ?? 0))
    .map(({ file, raw, times, accepted, rejected }) => {
      const [first, last] = [times[0], times.at(-1)];
      return {
        path: store.locate(file.key),
        rawPath: raw ? store.locate(raw.key) : null,
        from: first ? formatInstant(first.from) : null,
        to: last ? formatInstant(last.to) : null,
        rows: accepted,
        rejected,
        bytes: file.bytes,
        hash: file.hash,
      };
    });
}
