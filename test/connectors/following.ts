import { expect, onTestFinished } from "vitest";
import type { Log, PartitionNews } from "../../core/ports/log.ts";
import { CollectedRecords, stateOf } from "./collected-records.ts";

/**
 * Follows a topic until the test ends, by default from offset 0 of every partition, and holds each piece of news to the
 * port's rules. It reads nothing until `gate` resolves.
 */
export async function follow(log: Log, topic: string, start?: ReadonlyMap<number, number>, gate?: Promise<unknown>) {
  const { id, partitions } = await stateOf(log, topic);
  const from = start ?? new Map(partitions.map(({ partition }) => [partition, 0]));
  const controller = new AbortController();
  // A writer that is always full shows that news is given whole regardless.
  const into = new CollectedRecords(0);
  const seen = { records: into.records, news: [] as PartitionNews[], next: new Map(from), isEnded: false };
  const consume = async (): Promise<void> => {
    for await (const all of log.follow?.({
      topic,
      topicId: id,
      from,
      partitionCount: partitions.length,
      signal: controller.signal,
    }) ?? []) {
      seen.news.push(...all);
      await gate;
      for (const news of all) {
        expect(news.from).toBe(seen.next.get(news.partition));
        const next = news.readInto(into);
        expect(news.from <= next && next <= news.stable && news.start <= news.stable && news.stable <= news.end).toBe(
          true,
        );
        seen.next.set(news.partition, next);
      }
    }
    seen.isEnded = true;
  };
  const ended = consume();
  onTestFinished(() => controller.abort());
  return Object.assign(seen, {
    ended,
    values: () => into.records.map(({ value }) => String(value)),
    stop(): Promise<void> {
      controller.abort();
      return ended;
    },
  });
}
