import { once } from "node:events";
import { connect } from "node:net";
import { crc32c } from "@node-rs/crc32";
import { Frames } from "../../../connectors/kafka/frames.ts";
import { refuseUnlessZero } from "../../../connectors/kafka/protocol/error-codes.ts";
import { WireReader, WireWriter } from "../../../connectors/kafka/protocol/wire.ts";
import { BatchBuilder } from "../../../connectors/kafka/records/batch-builder.ts";
import { field } from "../../../connectors/kafka/records/batch-format.ts";
import { host, ports } from "../../../infra/services/settings.ts";

// The load shares its cores with what it measures. kafkajs's producer costs too much with 1,000 topics or at high
// rates, so this one sends whole batches, for any number of topics in one request, to the services' one broker.

export async function connectProducer() {
  const socket = connect({ host, port: ports.kafka, noDelay: true });
  await once(socket, "connect");
  /** The broker answers in the order of the requests. */
  const unanswered = [];
  const frames = new Frames();
  socket.on("data", (chunk) => {
    for (const frame of frames.completedBy(chunk)) unanswered.shift().resolve(frame);
  });
  socket.on("close", () => {
    for (const { reject } of unanswered) reject(new Error("The broker closed the producer's connection."));
  });
  return {
    /** Each write is a `topic` and its `batches`, by partition. They are copied at once, so they can be used again. */
    async send(writes) {
      socket.write(produceRequest(writes));
      checkReply(await new Promise((resolve, reject) => unanswered.push({ resolve, reject })));
    },
    close: () => socket.destroy(),
  };
}

/** Encodes messages, each a `value` and perhaps a `key`, as one batch that is in no transaction. */
export function batchOf(messages) {
  const builder = new BatchBuilder();
  const now = Date.now();
  for (const message of messages) {
    if (!builder.add(message, now)) throw new Error(`${messages.length} messages don't fit in one batch.`);
  }
  const batch = builder.finish({ id: -1n, epoch: -1 }, -1);
  batch.writeInt16BE(0, field.attributes);
  return sealed(batch, now);
}

/** Gives a batch whose bytes have changed its time in the log, and its checksum. */
export function sealed(batch, loggedAt) {
  for (const place of [field.baseTime, field.maxTime]) batch.writeBigInt64BE(BigInt(loggedAt), place);
  batch.writeUInt32BE(crc32c(batch.subarray(field.attributes)), field.checksum);
  return batch;
}

const header = { size: 0, produceKey: 0, version: 7, correlationId: 0, clientId: "bench" };

function produceRequest(writes) {
  const body = new WireWriter();
  body.int32(header.size).int16(header.produceKey).int16(header.version);
  body.int32(header.correlationId).string(header.clientId);
  const [noTransaction, leaderOnly, timeoutMs] = [-1, 1, 30_000];
  body.int16(noTransaction).int16(leaderOnly).int32(timeoutMs);
  body.array(writes, ({ topic, batches }) =>
    body.string(topic).array([...batches], ([partition, batch]) => body.int32(partition).bytes(batch)),
  );
  const request = body.finish();
  // The size is known only now, and doesn't count its own four bytes.
  request.writeInt32BE(request.length - 4);
  return request;
}

function checkReply(frame) {
  const body = new WireReader(frame);
  body.skip(2 * 4); // size, correlation id
  body.array(() => {
    const topic = body.string();
    body.array(() => {
      body.int32(); // partition
      refuseUnlessZero(body.int16(), `append to "${topic}"`);
      body.skip(3 * 8); // base offset, append time, log start
    });
  });
}
