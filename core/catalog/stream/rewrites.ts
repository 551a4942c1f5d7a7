import { limits } from "../../base/limits.ts";
import { coarsenRanges } from "../../base/time/buckets.ts";
import type { Range } from "../../base/time/ranges.ts";
import { type Offsets, spansOf, unionOffsets } from "../offsets.ts";
import type { Rewrite } from "./entries.ts";

/** Adds a rewrite to a stream's list. If the list is then too long, its two oldest become one. */
export function withRewrite(
  rewrites: readonly Rewrite[],
  stamp: number,
  times: readonly Range[],
  recovered: Offsets | undefined,
): Rewrite[] {
  const all = [...rewrites, rewriteOf(stamp, times, recovered ? [recovered] : [])].sort((a, b) => a.stamp - b.stamp);
  const [first, second, ...rest] = all;
  if (all.length <= limits.rewritesMax || !first || !second) return all;
  const recoveredInEither = [first, second].flatMap((rewrite) => rewrite.recovered ?? []);
  return [rewriteOf(second.stamp, [...first.times, ...second.times], recoveredInEither), ...rest];
}

function rewriteOf(stamp: number, times: readonly Range[], recovered: readonly Offsets[]): Rewrite {
  const rewrite = { stamp, times: coarsenRanges(times, limits.timeBucketsMax) };
  if (recovered.length === 0) return rewrite;
  const offsets = unionOffsets(recovered);
  return { ...rewrite, recovered: spansOf(offsets).length <= limits.recoveredSpansMax ? offsets : {} };
}
