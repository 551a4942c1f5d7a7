import { startLiveFlink } from "../peers/flink-live.ts";
import { startKafkaStreams } from "../peers/kafka-streams.ts";
import { continuumEngine } from "./engines.ts";
import { latencyPlan, warmUpMs } from "./plan.ts";
import { compareP99s, reportLatency, timeLatency } from "./time-latency.ts";

export const latencyRate = 10_000;

/** For each kind of job, the most that our p99 may be, as a ratio to each peer's. */
export const latencyKinds = {
  aggregate: { label: "L1", atMost: { Flink: 0.5 } },
  process: { label: "L2", atMost: { Flink: 0.5, "Kafka Streams": 1 } },
  join: { label: "L2", atMost: { Flink: 0.5, "Kafka Streams": 1 } },
};

/** From producing a record to reading a committed result that includes it from a Kafka sink. */
export async function latency(options) {
  const { peers, only: kinds = Object.keys(latencyKinds) } = options;
  const plan = latencyPlan(options, latencyRate);
  const titleOf = (kind) => `${latencyKinds[kind].label}. Latency of ${kind} at ${plan.rate} records a second`;
  const ours = {};
  for (const kind of kinds) {
    ours[kind] = reportLatency(titleOf(kind), continuumEngine.name, await timeLatency(continuumEngine, kind, plan));
  }
  const jvmPlan = latencyPlan(options, latencyRate, warmUpMs.jvm);
  // Only one JVM runs at a time, since an idle one still takes processor time.
  for (const startPeer of peers ? [startLiveFlink, startKafkaStreams] : []) {
    const peer = await startPeer();
    for (const kind of kinds) {
      const theirs = reportLatency(titleOf(kind), peer.name, await timeLatency(peer, kind, jvmPlan));
      compareP99s(titleOf(kind), ours[kind], theirs, latencyKinds[kind].atMost[peer.name]);
    }
    await peer.stop();
  }
}
