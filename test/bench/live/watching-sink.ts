import { EventEmitter, once } from "node:events";

/** A record's work must begin as soon as it is read, or the wait for the next refresh would hide what it costs. */
const freshness = [{ every: "0ms" }];

/**
 * A job's `options`, with a sink that gives `onRow` each new or changed row. `seen(isDone)` waits for the delivery
 * after which that is true.
 */
export function watchingSink(onRow) {
  const events = new EventEmitter();
  const deliver = async ({ changes }) => {
    for await (const batch of changes) {
      for (const change of batch) if (change.kind === "upsert") onRow(change.row);
    }
    events.emit("delivered");
  };
  const sink = { kind: "sink", name: "watcher", history: false, connect: async () => ({ deliver, async close() {} }) };
  const seen = async (isDone) => {
    while (!isDone()) await once(events, "delivered", { signal: AbortSignal.timeout(120_000) });
  };
  return { options: { freshness, sinks: [sink] }, seen };
}
