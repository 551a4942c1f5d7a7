import { job, kafka } from "../../../app/index.ts";
import { kafkaBrokers } from "../../services.ts";
import { nexmarkStreams } from "../nexmark/events.ts";
import { extraStreams } from "../nexmark/extra-inputs.ts";
import { queries } from "../nexmark/queries.ts";
import { workload } from "../workload.ts";

/** A config for one of NEXMark's queries, or else for both jobs. Two processes can each build it from plain values. */
export function configOf({ query, topics }) {
  return { jobs: query ? [queryJob(query, topics)] : bothJobs(topics), log: kafka({ brokers: kafkaBrokers }) };
}

function queryJob(name, topics) {
  return job(name, queries[name].flow({ ...nexmarkStreams(topics), ...extraStreams(topics) }));
}

function bothJobs(topics) {
  const { rollup, reconcile } = workload(topics);
  return [rollup, reconcile];
}
