import { ContinuumError } from "../../core/base/errors.ts";
import { decodeHeaders } from "../../core/ports/headers.ts";
import type { PartitionState, ReadRequest, RecordWriter } from "../../core/ports/log.ts";
import type { Cluster } from "./cluster.ts";
import { describeTopic } from "./describe-topic.ts";
import { readRange } from "./read-range.ts";
import { loadCodecs } from "./records/codecs.ts";

const textAt = (bytes: Uint8Array, start: number, length: number): string =>
  Buffer.from(bytes.buffer, bytes.byteOffset + start, length).toString();

const unreadable = (topic: string, why: string): ContinuumError =>
  new ContinuumError("unavailable", {
    problem: `The topic "${topic}" can't be read back: ${why}.`,
    remedy: "Check the cluster's health if it lasts.",
  });

/** The value of the last committed record in a topic of one partition. */
export async function lastValue(cluster: Cluster, topic: string): Promise<string | undefined> {
  let value: string | undefined;
  const note: RecordWriter["add"] = (_offset, _time, bytes, _keyStart, _keyLength, valueStart, valueLength) => {
    value = valueLength < 0 ? undefined : textAt(bytes, valueStart, valueLength);
  };
  for (const whole of await committedRanges(cluster, topic)) {
    // Any number of aborted records and markers can follow it.
    for (let to = whole.to, width = 16; value === undefined && to > whole.from; to -= width, width *= 8)
      await readAll(cluster, { ...whole, from: Math.max(to - width, whole.from), to }, note);
  }
  return value;
}

/** The keys whose last record has a value and a certain header, each with its partition. */
export async function liveKeys(
  cluster: Cluster,
  topic: string,
  [name, value]: readonly [name: string, value: string],
  signal: AbortSignal,
): Promise<Map<string, number>> {
  const keys = new Map<string, number>();
  for (const range of await committedRanges(cluster, topic)) {
    await readAll(
      cluster,
      { ...range, signal },
      (_offset, _time, bytes, keyStart, keyLength, _, valueLength, at, length) => {
        if (keyLength < 0) return;
        const key = textAt(bytes, keyStart, keyLength);
        const headers = decodeHeaders(Buffer.from(bytes.buffer, bytes.byteOffset + at, length));
        if (valueLength >= 0 && headers.some((header) => header[0] === name && String(header[1]) === value))
          keys.set(key, range.partition);
        else if (keys.get(key) === range.partition) keys.delete(key);
      },
    );
  }
  return keys;
}

/** Waits out the transactions that are open now, since one of them would hide the committed records after it. */
async function committedRanges(cluster: Cluster, topic: string): Promise<ReadRequest[]> {
  await loadCodecs();
  let first: readonly PartitionState[] | undefined;
  return cluster.retrying(async () => {
    const state = await describeTopic(cluster, topic);
    if (!state) throw unreadable(topic, "the broker doesn't know it");
    const partitions = state.partitions.map((partition) => {
      if ("unreachable" in partition) throw unreadable(topic, `partition ${partition.partition} has no working leader`);
      return partition;
    });
    first ??= partitions;
    if (first.some(({ end }, at) => (partitions[at]?.stable ?? end) < end))
      throw unreadable(topic, "a transaction is open");
    return partitions.map(({ partition, start, stable }) => ({
      topic,
      topicId: state.id,
      partition,
      from: start,
      to: stable,
    }));
  });
}

async function readAll(cluster: Cluster, request: ReadRequest, add: RecordWriter["add"]): Promise<void> {
  if (request.from === request.to) return;
  const { gone } = await readRange(cluster, request, { full: false, add });
  if (gone) throw unreadable(request.topic, "records were deleted during the read");
}
