import type { Span } from "../../catalog/offsets.ts";
import { parsePartitionKey } from "../../catalog/offsets.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { SourceContext } from "../../storage/source/checkpoint.ts";
import type { Arrival, HeadReadContext } from "../../storage/source/head/head-read.ts";
import { HeadRead } from "../../storage/source/head/head-read.ts";

/** What reading a head's spans takes. */
export interface SpanReading {
  readonly context: HeadReadContext & Pick<SourceContext, "logOf">;
  readonly stream: StreamSpec;
  readonly topicId: string;
  readonly signal: AbortSignal;
  onArrival(arrival: Arrival): Promise<void>;
}

/** Reads and decodes some spans, a small piece at a time. False if the log no longer has one of them. */
export async function readSpans(
  { context, stream, topicId, signal, onArrival }: SpanReading,
  spans: readonly Span[],
): Promise<boolean> {
  const log = await context.logOf(stream);
  let read = new HeadRead(context, stream);
  let isWhole = true;
  for (const { lane, from, to } of spans) {
    const request = { topic: stream.topic, topicId, partition: parsePartitionKey(lane).partition, to, signal };
    for (let next = from; next < to; ) {
      next = await read.take(lane, next, async (into) => (await log.read({ ...request, from: next }, into)).next);
      // A log stops short of a writer that has room only where it no longer has the offsets.
      if (!read.isFull) {
        isWhole &&= next === to;
        break;
      }
      await onArrival(await read.decode(signal));
      read = new HeadRead(context, stream);
    }
  }
  if (!read.isEmpty) await onArrival(await read.decode(signal));
  return isWhole;
}
