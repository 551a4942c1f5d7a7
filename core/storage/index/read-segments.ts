import type { Segment, SegmentPage } from "../../catalog/entries.ts";
import { offsetsOverlap } from "../../catalog/offsets.ts";
import type { Draft, Snapshot } from "../../catalog/snapshot.ts";
import { segmentIndex } from "../../catalog/stream/segments.ts";
import type { PageReader } from "../cache/page-cache.ts";
import { findItems, planUnpacking, unpacked } from "./read-index.ts";

/** A stream's segments that pass a test, which must also pass for the summary of any page that has such a segment. */
export function findSegmentsWhere(
  pages: PageReader,
  snapshot: Snapshot,
  stream: string,
  isWanted: (entry: Segment | SegmentPage) => boolean,
): Promise<Segment[]> {
  return findItems(pages, snapshot, segmentIndex(stream), isWanted);
}

/** A copy of a snapshot in which a stream's pages that pass a test, at any height, are unpacked. */
export function unpackedWhere(
  pages: PageReader,
  snapshot: Snapshot,
  stream: string,
  isWanted: (page: SegmentPage) => boolean,
): Promise<Snapshot> {
  return unpacked(pages, snapshot, segmentIndex(stream), (seen) => seen.all("segmentPage", stream).filter(isWanted));
}

/** The way for a commit to bring a segment or a page into the catalog, where it can be replaced. */
export function planUnpackingTo(
  pages: PageReader,
  snapshot: Snapshot,
  stream: string,
  { id, offsets }: Segment | SegmentPage,
): Promise<(draft: Draft) => void> {
  const mayHoldIt = (entry: Segment | SegmentPage): boolean => offsetsOverlap(entry.offsets, offsets);
  return planUnpacking(pages, snapshot, segmentIndex(stream), mayHoldIt, (entry) => entry.id === id);
}
