import { scratch } from "../bench-project.ts";
import { startProcess } from "./start-process.ts";

// An engine has a `name`, and `start(kind, topics)`, which gives a running job with `cpuSeconds` and `stop`.
// Those that run in a JVM are in `../peers`.

export const continuumEngine = {
  name: "Continuum",
  start: (kind, topics) => startProcess("live/latency-run.ts", { kind, root: scratch(), ...topics }),
};

export const publishingEngine = {
  name: "Continuum",
  start: (kind, topics) => continuumEngine.start(kind, { ...topics, iceberg: { every: "1s" } }),
};

/** It has only the aggregate. */
export const kafkajsEngine = {
  name: "kafkajs",
  start: (_kind, topics) => startProcess("peers/kafkajs-run.ts", topics),
};
