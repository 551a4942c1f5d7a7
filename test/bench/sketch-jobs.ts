import { approxDistinct, approxQuantile, countDistinct, job, quantile, stream, t, tumbling } from "../../app/index.ts";

export const visits = stream("visits", {
  columns: { user: t.string(), device: t.int(), ms: t.float(), at: t.timestamp() },
  time: "at",
});

/** Each sketch, the exact function that it stands for, and its stated error. */
export const comparisons = {
  "approxDistinct of text": { column: "user", sketch: approxDistinct, exact: countDistinct, error: 0.03 },
  "approxDistinct of ints": { column: "device", sketch: approxDistinct, exact: countDistinct, error: 0.03 },
  approxQuantile: { column: "ms", sketch: approxQuantile, exact: quantile, error: 0.004 },
};

export function dailyJob(comparison: string, side: "sketch" | "exact") {
  const { column, [side]: aggregate } = comparisons[comparison];
  return job(
    "daily",
    visits.window(tumbling("1d")).aggregate((visit) => ({ result: aggregate(visit[column], 0.99) })),
  );
}
