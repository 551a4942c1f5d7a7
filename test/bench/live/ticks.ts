import { scratch } from "../bench-project.ts";
import { emptyTopics } from "../topics.ts";
import { batchOf } from "./producer.ts";
import { startProcess } from "./start-process.ts";

export const symbols = 5;

/** Starts a run of so many streams of ticks. `writes(prices)` gives what sends a tick at each price to every one. */
export async function startTicks(streams) {
  const topics = await emptyTopics(streams);
  const running = await startProcess("live/ticks-run.ts", { root: scratch(), topics });
  const writes = (prices) => {
    const at = new Date();
    const messages = prices.map((price) => ({ value: JSON.stringify({ symbol: `S${price % symbols}`, price, at }) }));
    const batches = [[0, batchOf(messages)]];
    return topics.map((topic) => ({ topic, batches }));
  };
  return { running, writes };
}
