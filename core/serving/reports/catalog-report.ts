import { type Bucket, joinBuckets } from "../../base/time/buckets.ts";
import { formatInstant, formatRange } from "../../base/time/instant.ts";
import { allTime, hull, overlaps, type Range } from "../../base/time/ranges.ts";
import type { Batch, Hole, StreamEntry } from "../../catalog/entries.ts";
import { byPartition, parsePartitionKey } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { streamIn } from "../../catalog/stream/read.ts";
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

/** An unreachable partition is shown as an unread hole with no end. */
function unreachableHoles(entry: StreamEntry): HoleReport[] {
  return byPartition(entry.partitions).flatMap(([key, { unreachable, end }]) => {
    if (!unreachable) return [];
    const times = { from: unreachable.since, to: allTime.to };
    return [{ ...holeReport({ kind: "unread", lane: key, from: end, to: end, times }), toOffset: null }];
  });
}

function holesOf(entry: StreamEntry, range: Range): HoleReport[] {
  const unreachable = unreachableHoles(entry);
  const isAll = range.from === allTime.from && range.to === allTime.to;
  return [...entry.holes.filter((hole) => isAll || overlaps([hole.times], [range])).map(holeReport), ...unreachable];
}

/**
 * Which tier holds which times. Ranges that reach into `range` are shown whole, so that their rows are exact.
 * With `gapMs`, a range ends at any longer stretch without records.
 */
export function catalogReport(snapshot: Snapshot, stream: string, range: Range, gapMs?: number): CatalogReport {
  const ranges = tierRanges(snapshot, stream, range, gapMs);
  const entry = streamIn(snapshot, stream);
  const expired = hull(entry.expired.times).find((times) => overlaps([times], [range]));
  return {
    ranges: ranges.map(({ tier, rows, ...times }) => ({ ...formatRange(times), tier, rows })),
    holes: holesOf(entry, range),
    ...(expired && { expired: { ...formatRange(expired), rows: entry.expired.accepted } }),
  };
}

type TierRange = Bucket & { tier: CatalogReport["ranges"][number]["tier"] };

function tierRanges(snapshot: Snapshot, stream: string, range: Range, gapMs: number | undefined): TierRange[] {
  const bucketsOf = (batches: readonly Batch[]): Bucket[] =>
    joinBuckets(
      batches.flatMap((batch) => batch.times),
      gapMs ?? shownGapMs,
    );
  const archive = bucketsOf(snapshot.all("segment", stream));
  const log = bucketsOf(snapshot.all("read", stream));
  const tierOf = (bucket: Bucket): TierRange["tier"] => {
    if (!overlaps([bucket], log)) return "archive";
    return overlaps([bucket], archive) ? "both" : "log";
  };

  // A gap of -1 joins the buckets that overlap, and not those that only touch.
  const buckets = joinBuckets([...archive, ...log], -1).filter((bucket) => overlaps([bucket], [range]));
  const ranges: TierRange[] = [];
  for (const bucket of buckets) {
    const tier = tierOf(bucket);
    const last = ranges.at(-1);
    if (last?.tier === tier && bucket.from - last.to <= (gapMs ?? Infinity))
      ranges[ranges.length - 1] = { ...last, to: bucket.to, rows: last.rows + bucket.rows };
    else ranges.push({ ...bucket, tier });
  }
  return ranges;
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
