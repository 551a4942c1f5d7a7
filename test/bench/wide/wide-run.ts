import { kafka, open } from "../../../app/index.ts";
import { kafkaBrokers } from "../../services.ts";
import { answerParent, parentsOptions } from "../live/answer-parent.ts";
import { until } from "../timing.ts";
import { records, totalsJob } from "./readings.ts";

// A new process, so that nothing compiled for the stream is left from an earlier turn.
const { root, topic, isLive } = parentsOptions();

const began = performance.now();
const totals = totalsJob(topic);
const continuum = await open({ jobs: [totals], log: kafka({ brokers: kafkaBrokers }) }, { root });
const running = continuum.run({ once: !isLive });
if (!isLive) await running;
const counted = async () => (await continuum.query(totals)).reduce((sum, row) => sum + row.readings, 0);
const untilCounted = (least) =>
  until(
    async () => (await counted()) >= least,
    () => `The job never counted ${least} of the readings.`,
  );
await untilCounted(1);
const seconds = (performance.now() - began) / 1000;
await untilCounted(records);

answerParent({ seconds: () => seconds }, () => continuum.close());
await running;
