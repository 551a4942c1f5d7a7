import { limits } from "../../base/limits.ts";
import { coarsenRanges } from "../../base/time/buckets.ts";
import type { Range } from "../../base/time/ranges.ts";
import { type Offsets, spansOf, unionOffsets } from "../offsets.ts";
import type { Draft } from "../snapshot.ts";
import type { Rewrite } from "./entries.ts";
import { updateStream } from "./read.ts";

/** Makes results over these times stale, though no offset is new. `recovered` is as in `Revision`. */
export function noteRewrite(draft: Draft, stream: string, times: readonly Range[], recovered?: Offsets): void {
  updateStream(draft, stream, ({ revisions }) => {
    const all = [...revisions, rewriteOf(draft.stamp, times, recovered ? [recovered] : [])];
    const [first, second, ...rest] = all;
    if (all.length <= limits.rewritesMax || !first || !second) return { revisions: all };
    const both = [first, second].flatMap((rewrite) => rewrite.recovered ?? []);
    return { revisions: [rewriteOf(second.stamp, [...first.times, ...second.times], both), ...rest] };
  });
}

function rewriteOf(stamp: number, times: readonly Range[], recovered: readonly Offsets[]): Rewrite {
  const rewrite = { stamp, times: coarsenRanges(times, limits.timeBucketsMax) };
  if (recovered.length === 0) return rewrite;
  const offsets = unionOffsets(recovered);
  return { ...rewrite, recovered: spansOf(offsets).length <= limits.recoveredSpansMax ? offsets : {} };
}
