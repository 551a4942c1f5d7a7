import { kafka, open, stream, t } from "../../../app/index.ts";
import { kafkaBrokers } from "../../services.ts";
import { answerParent, parentsOptions } from "./answer-parent.ts";

// A run of many streams of ticks, with no jobs, that serves views.
const { root, topics } = parentsOptions();
const columns = { symbol: t.string(), price: t.int(), at: t.timestamp() };
const streams = topics.map((topic, at) => stream(`ticks${at}`, { columns, time: "at", topic }));
const continuum = await open({ streams, log: kafka({ brokers: kafkaBrokers }) }, { root });
answerParent(
  {
    serve: async () => (await continuum.serve({ port: 0 })).url,
    accepted: async () => (await continuum.status()).streams.reduce((sum, { accepted }) => sum + accepted, 0),
  },
  () => continuum.close(),
);
await continuum.run();
