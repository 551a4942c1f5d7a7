import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { kafka } from "../../app/index.ts";
import { systemClock } from "../../connectors/system-clock/system-clock.ts";
import { kafkaBrokers, kafkaClient } from "../services.ts";
import { scratch } from "./bench-project.ts";
import { percentile } from "./timing.ts";
import { emptyTopic } from "./topics.ts";

const tickMs = 10;

/** From producing a record to reading a committed result that includes it from a Kafka sink, with `every: "0ms"`. */
export async function latency({ scale }) {
  const rate = Math.max(Math.round(100 * Math.min(scale * 10, 1)), 1) * (1000 / tickMs);
  const [warmMs, measuredMs] = [10_000, 30_000].map((ms) => Math.max(ms * scale, 1000));
  for (const kind of ["aggregate", "process"]) {
    const delays = await measure(kind, rate, warmMs, measuredMs);
    const [p50, p99, worst] = [0.5, 0.99, 1].map((share) => Math.round(percentile(delays, share)));
    console.log(
      `Latency to a Kafka sink, ${kind}, at ${rate} records a second: p50 ${p50} ms, p99 ${p99} ms, worst ${worst} ms`,
    );
  }
}

async function measure(kind, rate, warmMs, measuredMs) {
  const [input, output] = [await emptyTopic(), await emptyTopic()];
  const child = fork(new URL("latency-run.ts", import.meta.url), [kind, input, output, scratch()]);
  const exited = once(child, "exit");
  await once(child, "message");
  /** When each record was due to be sent, by the result that will include it, oldest first. */
  const sent = new Map();
  const delays = [];
  const began = performance.now();
  let waiting = 0;
  const onResult = (row) => {
    const queue = sent.get(kind === "process" ? row.id : `${Date.parse(row.windowStart)} ${row.region}`);
    for (const included = kind === "process" ? 1 : row.orders; queue.seen < included; queue.seen++, waiting--) {
      if (queue.times[queue.seen] - began >= warmMs) delays.push(performance.now() - queue.times[queue.seen]);
    }
  };
  const stop = new AbortController();
  const following = follow(output, onResult, stop.signal);
  const producer = kafkaClient().producer();
  await producer.connect();
  const sends = [];
  for (let tick = 0, id = 0; tick * tickMs < warmMs + measuredMs; tick++) {
    const due = began + tick * tickMs;
    await setTimeout(Math.max(due - performance.now(), 0));
    const at = new Date();
    const messages = Array.from({ length: (rate * tickMs) / 1000 }, () => {
      const order = { id: ++id, customer: (id * 7919) % 100_000, region: id % 200, cents: 100, at };
      const key = kind === "process" ? id : `${Math.floor(at.getTime() / 60_000) * 60_000} ${order.region}`;
      if (!sent.has(key)) sent.set(key, { times: [], seen: 0 });
      sent.get(key).times.push(due);
      waiting++;
      return { value: JSON.stringify(order), partition: tick % 4 };
    });
    sends.push(producer.send({ topic: input, messages, acks: 1 }));
  }
  await Promise.all(sends);
  for (let waited = 0; waiting > 0; waited += tickMs) {
    if (waited > 60_000) throw new Error(`${waiting} records never reached the sink.`);
    await Promise.race([setTimeout(tickMs), following]);
  }
  stop.abort();
  child.disconnect();
  await Promise.all([following, producer.disconnect(), exited]);
  return delays;
}

/** Gives each committed value of a topic as it comes. */
async function follow(topic, onValue, signal) {
  const log = await kafka({ brokers: kafkaBrokers }).connect({ root: ".", directory: ".", clock: systemClock });
  const ends = new Map();
  const writer = {
    full: false,
    add(_offset, _at, bytes, _keyStart, _keyLength, start, length) {
      if (length > 0) onValue(JSON.parse(Buffer.from(bytes.buffer, bytes.byteOffset + start, length).toString()));
    },
  };
  while (!signal.aborted) {
    const { id, partitions } = await log.describe(topic);
    const reads = partitions.map(async ({ partition, stable }) => {
      const from = ends.get(partition) ?? 0;
      if (stable > from) await log.read({ topic, topicId: id, partition, from, to: stable }, writer);
      ends.set(partition, stable);
    });
    await Promise.all(reads);
    await log.wait(topic, ends, 500, signal);
  }
  await log.close();
}
