import { kafka, kafkaSink, open } from "../../../app/index.ts";
import { kafkaBrokers } from "../../services.ts";
import { answerParent, parentsOptions } from "./answer-parent.ts";
import { chainOfJobs, liveJob } from "./jobs.ts";

// One live job from Kafka to a Kafka sink, with every setting at its default.
const { kind, root, resultsTopic, iceberg, ...topics } = parentsOptions();
const settings = { ...topics, options: { sinks: [kafkaSink({ topic: resultsTopic })] } };
const jobs = kind === "chain" ? chainOfJobs(settings) : [liveJob(kind, settings)];
const continuum = await open({ jobs, iceberg, log: kafka({ brokers: kafkaBrokers }) }, { root });

async function archived() {
  const { files } = await continuum.catalog("orders", { files: true });
  return files.reduce((sum, { rows }) => sum + rows, 0);
}

answerParent({ archived }, () => continuum.close());
await continuum.run();
