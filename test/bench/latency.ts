import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { kafka } from "../../app/index.ts";
import { systemClock } from "../../connectors/system-clock/system-clock.ts";
import { kafkaBrokers, kafkaClient } from "../services.ts";
import { forkScript, scratch } from "./bench-project.ts";
import { sourceTable, startFlink, toKafka } from "./peers/flink.ts";
import { lowLatency, miniBatch } from "./peers/flink-settings.ts";
import { liveInFlink } from "./peers/flink-workload.ts";
import { report, reportAmount } from "./report.ts";
import { percentile } from "./timing.ts";
import { emptyTopic } from "./topics.ts";
import { workload } from "./workload.ts";

const tickMs = 10;
const customers = 100_000;

/**
 * From producing a record to reading a committed result that includes it from a Kafka sink, with `every: "0ms"`.
 * Each side runs without a break: a warm-up, and then one stretch for each run.
 */
export async function latency({ scale, runs, peers }) {
  const rate = Math.max(Math.round(100 * Math.min(scale * 10, 1)), 1) * (1000 / tickMs);
  const [warmMs, stretchMs] = [20_000, 15_000].map((ms) => Math.max(ms * scale, 1000));
  const flink = peers && (await startFlink("latency"));
  for (const kind of ["aggregate", "process"]) {
    const title = `Latency to a Kafka sink, ${kind}, at ${rate} records a second`;
    const p99s = async (name, start) => {
      const stretches = await measure(kind, start, { rate, warmMs, stretchMs, runs });
      for (const share of [50, 99]) {
        reportAmount(`${title}, ${name}'s p${share}`, percentile(stretches.flat(), share / 100), " ms");
      }
      return [name, stretches.map((delays) => percentile(delays, 0.99) / 1000)];
    };
    const ours = await p99s("Continuum", startContinuum);
    if (flink) report(`7. ${title}, p99 to Flink's`, ours, await p99s("Flink", startIn(flink)), 1);
  }
  if (flink) await flink.stop();
}

async function startContinuum(kind, input, output) {
  const child = await forkScript("latency-run.ts", [kind, input, output, scratch()]);
  const exited = once(child, "exit");
  await Promise.race([once(child, "message"), exited]);
  if (!child.connected) throw new Error("The run ended before it was ready.");
  return () => {
    child.disconnect();
    return exited;
  };
}

const startIn = (flink) => async (kind, ordersTopic, output) => {
  const { columns, sql } = liveInFlink[kind];
  const source = sourceTable(workload({ ordersTopic }).orders, ["arrived AS PROCTIME()"]);
  const settings = { ...lowLatency, ...(kind === "aggregate" && miniBatch) };
  await flink.start([source, ...toKafka("results", output, columns, sql)], settings);
  return flink.cancel;
};

/** Gives the delays of each stretch's records, in milliseconds. `start` gives the way to stop what it started. */
async function measure(kind, start, { rate, warmMs, stretchMs, runs }) {
  const [input, output] = [await emptyTopic(), await emptyTopic()];
  const stopEngine = await start(kind, input, output);
  /** When each record was due to be sent, by the result that will include it, oldest first. */
  const sent = new Map();
  const stretches = Array.from({ length: runs }, () => []);
  const began = performance.now();
  let waiting = 0;
  const onResult = (row) => {
    const queue = sent.get(kind === "process" ? row.id : `${Date.parse(row.windowStart)} ${row.region}`);
    const isRight =
      kind === "process" ? row.spent === 100 * Math.ceil(row.id / customers) : row.orders <= queue?.times.length;
    if (!isRight) throw new Error(`The sink holds a wrong result: ${JSON.stringify(row)}`);
    for (const included = kind === "process" ? 1 : row.orders; queue.seen < included; queue.seen++, waiting--) {
      const due = queue.times[queue.seen];
      stretches[Math.floor((due - began - warmMs) / stretchMs)]?.push(performance.now() - due);
    }
  };
  const stop = new AbortController();
  const following = follow(output, onResult, stop.signal);
  const producer = kafkaClient().producer();
  await producer.connect();
  const sends = [];
  for (let tick = 0, id = 0; tick * tickMs < warmMs + runs * stretchMs; tick++) {
    const due = began + tick * tickMs;
    await setTimeout(Math.max(due - performance.now(), 0));
    const at = new Date();
    const messages = Array.from({ length: (rate * tickMs) / 1000 }, () => {
      const order = { id: ++id, customer: (id * 7919) % customers, region: id % 200, cents: 100, at };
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
  await Promise.all([following, producer.disconnect(), stopEngine()]);
  return stretches;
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
