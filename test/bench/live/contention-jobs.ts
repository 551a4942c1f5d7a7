import { job, kafka, kafkaSink, stream } from "../../../app/index.ts";
import { kafkaBrokers } from "../../services.ts";
import { orderOptions, rollupOf } from "../workload.ts";
import { liveJob } from "./jobs.ts";

/** The measured job, and, if `backlogTopic` is given, Rollup over a second stream. */
export function contentionConfig({ ordersTopic, resultsTopic, backlogTopic }) {
  const jobs = [liveJob("aggregate", { ordersTopic, options: { sinks: [kafkaSink({ topic: resultsTopic })] } })];
  if (backlogTopic) jobs.push(job("rollup", rollupOf(stream("backlog", { ...orderOptions, topic: backlogTopic }))));
  return { jobs, log: kafka({ brokers: kafkaBrokers }) };
}
