import { limits } from "../../base/limits.ts";
import { rowsWithin } from "../../base/time/buckets.ts";
import type { Range, Ranges } from "../../base/time/ranges.ts";
import { subtract } from "../../base/time/ranges.ts";
import type { Coverage } from "../../catalog/job/entries.ts";
import { countOffsets, intersectOffsets } from "../../catalog/offsets.ts";
import { batchesBetween, coverageBetween, coveredOffsets } from "../../catalog/stream/coverage.ts";
import type { Batch } from "../../catalog/stream/entries.ts";
import { stepsOf, streamsOf } from "../../operators/common/analysis/tree.ts";
import { reducesInBulk, timesToPush } from "../../operators/common/live/catch-up.ts";
import { windowsPerRow } from "../../plan/windows.ts";
import { messageBytesOf } from "../../storage/pieces.ts";
import type { RowCounter } from "../compute/chunks.ts";
import { divide } from "../compute/chunks.ts";
import type { Planning, RefreshUnit } from "./plan-refresh.ts";

/**
 * Chooses the times whose new records are better taken through the live operators than computed anew with all the
 * others. That is so if they are few, or few beside those others, as in a window that covers all time.
 */
export function liveUnits(planning: Planning, from: Coverage, times: Ranges, rowsMax: number): RefreshUnit[] {
  const { plan, countAll } = planning;
  const { countRows, countBytes } = newRecordCounters(planning, from);
  const fanOut = stepsOf(plan).reduce(
    (most, step) => Math.max(most, "window" in step ? windowsPerRow(step.window) : 1),
    1,
  );
  const fitsOnePush = (some: Ranges): boolean =>
    countRows(some) <= limits.quickRows &&
    countRows(some) * fanOut <= limits.livePushRowsMax &&
    countBytes(some) <= limits.livePushBytesMax;
  const isCheaper = (range: Range, costFactor: number): boolean => countRows([range]) * costFactor < countAll([range]);

  const takesPartials = reducesInBulk(plan);
  const isBestByRow = (range: Range): boolean =>
    (countRows([range]) <= limits.liveRows && countBytes([range]) <= limits.liveBytes) ||
    (!takesPartials && isCheaper(range, limits.liveCostFactor));

  const few = times.filter((range) => fitsOnePush([range]) && isBestByRow(range));
  const byRow = fitsOnePush(few) ? few : few.slice(-1);
  const reduced = takesPartials
    ? subtract(times, byRow).filter((range) => isCheaper(range, limits.partialsCostFactor))
    : [];
  const unitOf = (some: Ranges, inBulk: boolean): RefreshUnit => ({
    times: some,
    rows: countRows(some),
    live: { from, inBulk },
  });
  return [
    ...(byRow.length > 0 ? [unitOf(byRow, false)] : []),
    ...divide(plan, reduced, countRows, rowsMax).map((chunk) => unitOf(chunk, true)),
  ];
}

/** Estimate the records since a coverage that a push for some output times takes, and their bytes. */
export function newRecordCounters({ snapshot, plan, entry, coverage }: Planning, from: Coverage) {
  const added = coverageBetween(from, coverage);
  const streams = streamsOf(plan).map(({ name }) => ({
    name,
    batches: batchesBetween(snapshot, name, from, coverage).map((batch) => {
      // The results may include part of a batch already.
      const newShare =
        countOffsets(intersectOffsets(batch.offsets, coveredOffsets(added, name))) / countOffsets(batch.offsets);
      return { batch, newShare };
    }),
  }));
  const counter =
    (weightOf: (batch: Batch) => number): RowCounter =>
    (times) => {
      const pushed = timesToPush(plan, times, entry.extents);
      let count = 0;
      for (const { name, batches } of streams)
        for (const { batch, newShare } of batches)
          count += newShare * weightOf(batch) * rowsWithin(batch.times, pushed(name));
      return count;
    };
  return { countRows: counter(() => 1), countBytes: counter(messageBytesOf) };
}
