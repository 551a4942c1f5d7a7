import { kafka, open, stream, t } from "../../app/index.ts";
import { kafkaBrokers } from "../services.ts";

// The process whose views are measured. It answers each message with the processor time that it has used.
const [root, ...topics] = process.argv.slice(2);
const columns = { symbol: t.string(), price: t.int(), at: t.timestamp() };
const streams = topics.map((topic, at) => stream(`ticks${at}`, { columns, time: "at", topic }));
const continuum = await open({ streams, log: kafka({ brokers: kafkaBrokers }) }, { root });
process.once("disconnect", () => continuum.close());
process.on("message", () => process.send(process.cpuUsage()));
process.send((await continuum.serve({ port: 0 })).url);
await continuum.run();
