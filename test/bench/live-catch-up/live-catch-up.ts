import { bareDuckDb } from "../bench-project.ts";
import { startFlink } from "../peers/flink.ts";
import { flinkBothJobs } from "../peers/flink-both-jobs.ts";
import { startKafkaStreams } from "../peers/kafka-streams.ts";
import { kafkaStreamsCatchUp } from "../peers/kafka-streams-catch-up.ts";
import { report } from "../report.ts";
import { inTurns, millions } from "../timing.ts";
import { workloadTopics } from "../topics.ts";
import { expectedOf } from "../workload.ts";
import { startLiveRunner } from "./live-runner.ts";

export const liveCatchUpPeers = {
  "live-flink": { name: "Flink", against: "Flink streaming", start: startFlink, sideOf: flinkBothJobs, atMost: 0.2 },
  "live-kafka-streams": {
    name: "Kafka Streams",
    against: "Kafka Streams, which archives nothing",
    start: startKafkaStreams,
    sideOf: kafkaStreamsCatchUp,
  },
};

/** A live run catching up with both jobs and the archive, against streaming engines. Each side's first turn is untimed. */
export async function liveCatchUp({ scale, runs, peers, only = Object.keys(liveCatchUpPeers) }) {
  const records = Math.ceil(2e6 * scale);
  const duck = await bareDuckDb();
  const topics = await workloadTopics(duck, records);
  const expected = await expectedOf(duck, records);
  const runner = await startLiveRunner();
  const check = (continuum, job) => duck.check(continuum, job, expected[job.name]);
  const continuumSide = () => runner.time({ topics }, check);
  // Only one JVM runs at a time, since an idle one still takes processor time.
  for (const { name, against, start, sideOf, atMost } of only.map((part) => liveCatchUpPeers[part])) {
    const peer = peers && (await start("throughput"));
    const [ours, theirs] = await inTurns(runs, [continuumSide, peer && (await sideOf(peer, duck, topics, expected))]);
    const title = `B2. A live run catching up on ${millions(records)} orders, both jobs and the archive, to ${against}`;
    report(title, ["Continuum", ours], [name, theirs], atMost);
    if (peer) await peer.stop();
  }
  await runner.stop();
  duck.close();
}
