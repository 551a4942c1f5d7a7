import { takeWhileUnder } from "../../base/take-while-under.ts";
import type { Bucket } from "../../base/time/buckets.ts";
import { overlaps, type Range } from "../../base/time/ranges.ts";
import type { Batch } from "../../catalog/entries.ts";
import { isPage } from "../../catalog/index/pages.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { batchesIn, bucketsIn } from "../../catalog/stream/read.ts";
import { segmentIndex } from "../../catalog/stream/segments.ts";
import type { PageReader } from "../cache/page-cache.ts";
import { unpacked } from "./read-index.ts";

/** A stream's buckets, which are as fine as its segments' for the first `limit` records of a range, or for its last. */
export async function bucketsNearEdge(
  pages: PageReader,
  snapshot: Snapshot,
  stream: string,
  range: Range,
  { limit, newestFirst }: { readonly limit: number; readonly newestFirst: boolean },
): Promise<Bucket[]> {
  const nearestPage = (seen: Snapshot): Batch[] => {
    const nearestFirst = batchesIn(seen, stream)
      .flatMap((batch) => batch.times.map((bucket) => ({ ...bucket, batch })))
      .filter((bucket) => overlaps([bucket], [range]))
      .sort((a, b) => (newestFirst ? b.to - a.to : a.from - b.from));
    // A bucket at the very edge may have few of its records in the range.
    const rowsOf = ({ from, to, rows }: Bucket): number => (from > range.from && to < range.to ? rows : 0);
    // One bucket more than enough lets the caller see that the range has further records.
    const needed = takeWhileUnder(nearestFirst, rowsOf, limit + 1).length + 1;
    const batches = nearestFirst.slice(0, needed).map(({ batch }) => batch);
    return batches.filter(isPage).slice(0, 1);
  };
  return bucketsIn(await unpacked(pages, snapshot, segmentIndex(stream), nearestPage), stream);
}
