import type { StreamEntry } from "../catalog/entries.ts";
import { parseLane, type Span } from "../catalog/offsets.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import type { Runtime } from "../runtime.ts";
import { parquet } from "../sql/text.ts";
import type { Task } from "../task.ts";
import type { Messages } from "./decode.ts";
import { Spool } from "./spool.ts";

export interface Fetched<S extends Span> {
  readonly messages: Messages;
  readonly bytes: number;
  /** The parts of the wanted spans that were read. */
  readonly spans: readonly S[];
  /** The parts from the first offset on that the log no longer has. */
  readonly gone: readonly Span[];
}

export function readBytesOf({ memory }: Runtime, stream: StreamSpec): number {
  return Math.min(stream.segmentBytes, memory.readBytes);
}

/** Reads spans from the log, in order, until about a segment is in hand, or as much as memory allows. */
export async function fetchSpans<S extends Span>(
  task: Task,
  stream: StreamSpec,
  entry: StreamEntry,
  wanted: readonly S[],
): Promise<Fetched<S>> {
  const log = await task.runtime.logOf(stream);
  const path = task.newPath();
  const spool = new Spool(path, readBytesOf(task.runtime, stream));
  const spans: S[] = [];
  const gone: Span[] = [];
  for (const [piece, span] of wanted.entries()) {
    if (spool.full) break;
    const { source, partition } = parseLane(span.lane);
    const topicId = entry.sources.find(({ id }) => id === source)?.identity ?? "";
    spool.piece = piece;
    const request = { topic: stream.topic, topicId, partition, from: span.from, to: span.to, signal: task.signal };
    const result = await log.read(request, spool);
    if (result.next > span.from) spans.push({ ...span, to: result.next });
    if (result.gone) gone.push({ lane: span.lane, from: result.next, to: span.to });
  }
  const lookUp = (part: "source" | "partition"): string => {
    const values = wanted.map(({ lane }) => parseLane(lane)[part]);
    return new Set(values).size <= 1 ? `${values[0] ?? 0}::INTEGER` : `([${values}]::INTEGER[])[piece + 1]`;
  };
  spool.finish();
  return {
    messages: spooled(path, lookUp("source"), lookUp("partition")),
    bytes: spool.bytes,
    spans,
    gone,
  };
}

/** Hands a spool to DuckDB. `source` and `partition` are SQL, which may use the spool's `piece`. */
function spooled(path: string, source: string, partition: string): Messages {
  const loggedAt = "CASE WHEN logged_at BETWEEN 0 AND 253402300799999 THEN make_timestamptz(logged_at * 1000) END";
  return `(SELECT ${source} AS _source, ${partition} AS _partition, "offset" AS _offset, ${loggedAt} AS "loggedAt", key, value, headers
    FROM ${parquet([path])})`;
}
