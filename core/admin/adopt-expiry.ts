import { rowsWithin } from "../base/time/buckets.ts";
import { allTime, hull, intersect, type Ranges, since, union, until } from "../base/time/ranges.ts";
import type { Batch, Segment, StreamEntry } from "../catalog/entries.ts";
import { countOffsets } from "../catalog/offsets.ts";
import type { Draft } from "../catalog/snapshot.ts";
import type { ExpiryNote } from "../catalog/stream/expiry-note.ts";
import { streamIn } from "../catalog/stream/read.ts";
import { recordExpired, recordExpiredUnseen, recordVersionsExpiring } from "../catalog/stream/transitions.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";

// Records that expired after a backup was taken are in no segment, and the backup's results may lack them. A restore
// puts them on record as expired, and as a rewrite, so that those results become a gap and no others do.

/** Some records that have expired since the backup. */
export interface ExpiredSince {
  /** About how many there were. */
  readonly count: number;
  /** The event times that the backup knows or assumes them to have. */
  readonly times: Ranges;
  /** Results from before this stamp may lack them. */
  readonly readTo: number;
}

export function recordExpiredSince(draft: Draft, stream: StreamSpec, note: ExpiryNote, gone: ExpiredSince): void {
  const possible = note.historyFrom === undefined ? note.times : until(note.historyFrom + 1);
  const likely = intersect(gone.times, possible);
  // If they can't have had the times that were assumed, they were late, and may have had any of the others.
  const times = likely.length > 0 ? likely : possible;
  const counts = { accepted: gone.count, rejected: 0, tombstones: 0 };
  const [first] = times;
  if (note.historyFrom === undefined || !first) {
    recordExpiredUnseen(draft, stream.name, { ...counts, times }, gone.readTo);
    return;
  }
  // The table's rows are all still there, so no time has expired.
  recordExpired(draft, stream.name, [{ ...counts, times: [] }]);
  recordVersionsExpiring(draft, stream.name, { from: first.from, to: note.historyFrom + 1 }, gone.readTo);
}

/** For a segment of the backup that has lost records since. They are taken to be all that can have expired. */
export function recordTrimmed(draft: Draft, stream: StreamSpec, segment: Segment, note: ExpiryNote | undefined): void {
  const before = streamIn(draft, stream.name).newest - (stream.keepMs ?? 0);
  const times = intersect(segment.times, union(until(before), note?.times ?? []));
  const count = Math.round(rowsWithin(segment.times, times));
  const historyFrom = note?.historyFrom ?? (stream.table && before);
  recordExpiredSince(draft, stream, { offsets: {}, times, historyFrom }, { count, times, readTo: segment.readTo });
}

/**
 * A trimmed segment lists only so many spans, so a table's expired versions can lie within those of `segments`. This
 * gives the times that they are assumed to have: those of all that the backup had yet to archive.
 */
export function timesOfHidden(
  backup: StreamEntry,
  unarchived: readonly Batch[],
  note: ExpiryNote,
  segments: readonly Segment[],
): Ranges {
  const hasExpiredMore = (note.historyFrom ?? allTime.from) > (backup.historyFrom ?? allTime.from);
  const isSparse = ({ offsets, accepted, rejected, tombstones }: Segment): boolean =>
    countOffsets(offsets) > accepted + rejected + tombstones;
  if (!hasExpiredMore || !segments.some(isSparse)) return [];
  const unread = backup.holes.filter(({ kind }) => kind === "unread").map(({ times }) => times);
  return hull(union(since(backup.frontier), unread, ...unarchived.map(({ times }) => times)));
}
