import { takeWhileUnder } from "../../base/take-while-under.ts";
import { allTime, intersect, type Ranges, size } from "../../base/time/ranges.ts";
import type { Layer } from "../../catalog/entries.ts";
import { isPage } from "../../catalog/index/pages.ts";

/** The time up to which some layers have about `rowsMax` rows at some times, which they must all reach into. */
export function endOfFirstRows(layers: readonly Layer[], times: Ranges, rowsMax: number): number {
  const endOf = (layer: Layer): number => {
    const end = layer.ranges.at(-1)?.to ?? 0;
    if (!isPage(layer)) return end;
    // A page can have any number of rows, so they are taken to be spread evenly over its times.
    const start = intersect(layer.ranges, times)[0]?.from ?? end;
    return Math.min(start + Math.ceil((size(layer.ranges) * rowsMax) / layer.rows), end);
  };
  const ends = layers.map((layer) => ({ layer, to: endOf(layer) })).sort((a, b) => a.to - b.to);
  const taken = takeWhileUnder(ends, ({ layer }) => layer.rows, rowsMax);
  const last = taken.at(-1);
  return last && (taken.length < layers.length || isPage(last.layer)) ? last.to : allTime.to;
}
