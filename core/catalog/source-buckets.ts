import type { Bucket } from "../base/time/buckets.ts";
import { size } from "../base/time/ranges.ts";
import { layersIn } from "./job/layers.ts";
import { jobOfSource } from "./job/result-changes.ts";
import type { Snapshot } from "./snapshot.ts";
import { bucketsIn } from "./stream/read.ts";

/** When a source's rows are, and about how many: a stream's records in both tiers, or the results and adjustments of a job. */
export function sourceBuckets(snapshot: Snapshot, source: string): readonly Bucket[] {
  const job = jobOfSource(source);
  if (job === undefined) return bucketsIn(snapshot, source);
  return layersIn(snapshot, job)
    .filter(({ table }) => table === "rows" || table === "adjustments")
    .flatMap(({ ranges, rows }) => ranges.map((range) => ({ ...range, rows: (rows * size([range])) / size(ranges) })));
}
