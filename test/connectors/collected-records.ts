import { decodeHeaders, type Header } from "../../core/ports/headers.ts";
import type { Log, PartitionState, RecordWriter } from "../../core/ports/log.ts";

export interface CollectedRecord {
  readonly offset: number;
  readonly loggedAt: number;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly headers: Header[];
}

/** A record writer that keeps plain objects, and is full at `countMax` of them. */
export class CollectedRecords implements RecordWriter {
  readonly records: CollectedRecord[] = [];
  readonly #countMax: number;

  constructor(countMax = Infinity) {
    this.#countMax = countMax;
  }

  get full(): boolean {
    return this.records.length >= this.#countMax;
  }

  add(...record: Parameters<RecordWriter["add"]>): void {
    const [offset, loggedAt, bytes, keyStart, keyLength, valueStart, valueLength, headersStart, headersLength] = record;
    const copy = (start: number, length: number): Buffer => Buffer.from(bytes.subarray(start, start + length));
    this.records.push({
      offset,
      loggedAt,
      key: keyLength < 0 ? null : copy(keyStart, keyLength),
      value: valueLength < 0 ? null : copy(valueStart, valueLength),
      headers: decodeHeaders(copy(headersStart, headersLength)),
    });
  }
}

export async function stateOf(log: Log, topic: string): Promise<{ id: string; partitions: PartitionState[] }> {
  const state = await log.describe(topic);
  if (state === undefined) throw new Error(`There is no topic ${topic}.`);
  const partitions = state.partitions.map((partition) => {
    if ("unreachable" in partition) throw new Error(partition.unreachable);
    return partition;
  });
  return { id: state.id, partitions: partitions.sort((a, b) => a.partition - b.partition) };
}

/** Every committed record of a topic, by partition. */
export async function readTopic(log: Log, topic: string): Promise<CollectedRecord[][]> {
  const { id, partitions } = await stateOf(log, topic);
  const all: CollectedRecord[][] = [];
  for (const { partition, start, stable } of partitions) {
    const into = new CollectedRecords();
    const result = await log.read({ topic, topicId: id, partition, from: start, to: stable }, into);
    if (result.gone || result.next !== stable) throw new Error(`The read ended with ${JSON.stringify(result)}.`);
    all.push(into.records);
  }
  return all;
}
