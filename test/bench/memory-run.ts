import { kafka, open } from "../../app/index.ts";
import { kafkaBrokers } from "../services.ts";
import { peakGiB } from "./peak-memory.ts";
import { workload } from "./workload.ts";

// The process whose memory is measured: it catches up if it is given topics, and otherwise re-runs. Prints its peak.
const { root, topics } = JSON.parse(process.argv[2]);
const { rollup, reconcile } = workload(topics);
const jobs = [rollup, reconcile];
const continuum = await open(
  { jobs, memory: "1GiB", ...(topics && { log: kafka({ brokers: kafkaBrokers }) }) },
  { root },
);
if (topics) {
  await continuum.run({ once: true });
  await continuum.archive();
} else {
  for (const job of jobs) await continuum.rerun(job);
}
await continuum.close();
console.log(peakGiB());
