import type { Logger } from "../../base/logger.ts";
import { rowsWithin } from "../../base/time/buckets.ts";
import { formatRange } from "../../base/time/instant.ts";
import { hull, union, until } from "../../base/time/ranges.ts";
import type { ExpiryAge, Segment, SegmentPage } from "../../catalog/entries.ts";
import { isPage } from "../../catalog/index/pages.ts";
import type { Draft, Snapshot } from "../../catalog/snapshot.ts";
import { timeOf } from "../../catalog/snapshot.ts";
import { confirmedTime } from "../../catalog/stream/confirmed-time.ts";
import type { Expired } from "../../catalog/stream/entries.ts";
import { sumCounts } from "../../catalog/stream/read.ts";
import { retireSegment } from "../../catalog/stream/segments.ts";
import { timeAtShare } from "../../catalog/stream/summary-times.ts";
import { recordExpired } from "../../catalog/stream/transitions.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { Relation } from "../../sql/text.ts";

/** The share of `archive.keep` for which a segment's newer records may hold back its older ones. */
export const overdueShare = 0.25;

/** A segment to be written again without its expired records. */
export interface Trim {
  readonly segment: Segment;
  /** Its records before this time go. */
  readonly before: number;
  /** Whether its rejects and tombstones, which have no event time, go too. */
  readonly dropsUndated: boolean;
  /** For a table: the positions of its only records that may go, and the time by which they had been replaced. */
  readonly replaced?: { readonly positions: Relation; readonly by: number };
}

export interface ExpiryPlan {
  /** Segments of which nothing is to be kept. */
  readonly whole: readonly Segment[];
  readonly trims: readonly Trim[];
}

/** What is older than `archive.keep`, among the segments read by the stamp `includedBy`, which every job has taken in. */
export function planExpiry(snapshot: Snapshot, stream: StreamSpec, includedBy: number): ExpiryPlan {
  const { keepMs } = stream;
  const whole: Segment[] = [];
  const trims: Trim[] = [];
  // A table's versions don't expire by age alone. See `expire-versions.ts`.
  if (keepMs === undefined || stream.table) return { whole, trims };
  const confirmed = confirmedTime(snapshot, stream.name);
  const before = confirmed - keepMs;
  for (const segment of snapshot.all("segment", stream.name)) {
    if (segment.readTo > includedBy) continue;
    const unexpired = segment.times.filter(({ to }) => to > before);
    // Rejects have no event time, so by themselves they are kept as long from when they were read.
    const wasReadLongAgo = timeOf(snapshot.stamp - segment.readTo) > keepMs;
    if (unexpired.length === 0) {
      if (segment.accepted > 0 || wasReadLongAgo) whole.push(segment);
    } else if (unexpired.every(({ from }) => from > confirmed)) {
      // Only records that are ahead of the stream keep this segment, and they may be ahead for ever.
      const dropsUndated = wasReadLongAgo && segment.rejected + segment.tombstones > 0;
      if (dropsUndated || unexpired.length < segment.times.length) trims.push({ segment, before, dropsUndated });
    } else if (rowsWithin(segment.times, until(before - keepMs * overdueShare)) >= segment.accepted / 2) {
      // Half of its records are overdue. Each such trim halves the segment, so all of them cost no more than writing it once.
      trims.push({ segment, before, dropsUndated: false });
    }
  }
  return { whole, trims };
}

/** When `planExpiry` may first take anything from a segment, whatever `archive.keep` is. It errs on the early side. */
function ageOf({ times, readTo }: Segment, confirmed: number): ExpiryAge {
  const lastOnTime = times.findLast(({ from }) => from <= confirmed);
  if (!lastOnTime) return { agesFrom: times[0]?.from, undatedAt: readTo };
  return { agesFrom: Math.min(timeAtShare(times, 1 / 2), lastOnTime.to) };
}

/** The same for the first of a page's entries. */
export function ageOfAll(
  snapshot: Snapshot,
  stream: StreamSpec,
  entries: readonly (Segment | SegmentPage)[],
): ExpiryAge {
  const confirmed = confirmedTime(snapshot, stream.name);
  const ages = entries.map((entry) => (isPage(entry) ? entry : ageOf(entry, confirmed)));
  const earliest = (field: keyof ExpiryAge): number | undefined => {
    const values = ages.flatMap((age) => age[field] ?? []);
    return values.length > 0 ? Math.min(...values) : undefined;
  };
  return { agesFrom: earliest("agesFrom"), undatedAt: earliest("undatedAt") };
}

/** Tests whether a segment, or any below a page, is old enough that `planExpiry` must be able to see it. */
export function mayExpireSoon(snapshot: Snapshot, stream: StreamSpec): (entry: Segment | SegmentPage) => boolean {
  const { keepMs } = stream;
  if (keepMs === undefined || stream.table) return () => false;
  const confirmed = confirmedTime(snapshot, stream.name);
  return (entry) => {
    const { agesFrom = Infinity, undatedAt = Infinity } = isPage(entry) ? entry : ageOf(entry, confirmed);
    return agesFrom <= confirmed - keepMs || timeOf(snapshot.stamp - undatedAt) > keepMs;
  };
}

export function expireSegments(draft: Draft, stream: StreamSpec, segments: readonly Segment[]): void {
  for (const segment of segments) retireSegment(draft, stream.name, segment);
  recordExpired(draft, stream.name, segments);
}

export function reportExpired(logger: Logger, stream: StreamSpec, gone: readonly Expired[]): void {
  if (gone.length === 0) return;
  const counts = sumCounts(gone);
  const [times] = hull(union(gone.flatMap((each) => each.times))).map(formatRange);
  const dated = times ? ` from ${times.from} to ${times.to}` : "";
  logger.info(
    { stream: stream.name, ...counts, ...times },
    `Expired ${counts.accepted} records of "${stream.name}"${dated}, with ${counts.rejected} rejects and ${counts.tombstones} tombstones, as archive.keep asks.`,
  );
}
