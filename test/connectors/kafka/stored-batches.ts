import { Cluster } from "../../../connectors/kafka/cluster.ts";
import { fetchBatches } from "../../../connectors/kafka/protocol/reading.ts";
import { kafkaBrokers } from "../../services.ts";

export interface StoredBatch {
  readonly codec: number;
  readonly control: boolean;
  readonly count: number;
  readonly payload: Buffer;
}

/** The first segment of partition 0 as the broker keeps it, so a test can show that it met the case it names. */
export async function storedBatches(topic: string): Promise<StoredBatch[]> {
  const cluster = new Cluster({ brokers: kafkaBrokers });
  const positions = [{ partition: 0, address: undefined, epoch: -1, offset: 0 }];
  const request = fetchBatches({ topic, positions, bytes: 1 << 24, holdMs: 0 });
  const [reply] = await cluster.askAny(request).finally(() => cluster.close());
  const batches: StoredBatch[] = [];
  for (let rest = reply?.batches ?? Buffer.alloc(0); rest.length > 0; rest = rest.subarray(12 + rest.readInt32BE(8))) {
    const attributes = rest.readInt16BE(21);
    const payload = rest.subarray(61, 12 + rest.readInt32BE(8));
    batches.push({ codec: attributes & 7, control: (attributes & 32) !== 0, count: rest.readInt32BE(57), payload });
  }
  return batches;
}
