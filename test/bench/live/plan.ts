// How long the live measures take and how large they are, at each `--scale`.

/** A trial at a small scale still needs a few ticks in each stretch. */
export const scaledMs = (ms, scale) => Math.max(ms * scale, 100);

/** Rates and counts are in full from a tenth of the scale on. */
export const scaledCount = (count, scale) => Math.ceil(count * Math.min(10 * scale, 1));

/** Node.js has compiled its hot paths after a few seconds, and a JVM that shares two cores takes far longer. */
export const warmUpMs = { node: 4000, jvm: 25_000 };

export function latencyPlan({ scale, runs }, rate, warmMs = warmUpMs.node) {
  // A tick of the join needs at least one order and one payment.
  const rateStep = 200;
  return {
    rate: rateStep * scaledCount(rate / rateStep, scale),
    warmMs: scaledMs(warmMs, scale),
    leadMs: scaledMs(2000, scale),
    stretchMs: scaledMs(5000, scale),
    runs,
  };
}
