import { kafka } from "../../../app/index.ts";
import { kafkaBrokers } from "../../services.ts";
import { bareDuckDb, benchProject, scratch } from "../bench-project.ts";
import { startProcess } from "../live/start-process.ts";
import { reportMedian } from "../report.ts";
import { inTurns } from "../timing.ts";
import { filledTopic } from "../topics.ts";
import { readingsSql, records, totalsJob, totalsSql, width } from "./readings.ts";

export const wideRuns = {
  "wide-once": { title: "run --once", isLive: false },
  "wide-live": { title: "a live run", isLive: true },
};

/** From opening a new project on a very wide stream until a query has the job's first result. */
export async function wide({ runs, only = Object.keys(wideRuns) }) {
  const duck = await bareDuckDb();
  const topic = await filledTopic(duck, records, readingsSql);
  const totals = totalsJob(topic);
  const turn = async (isLive) => {
    const root = scratch();
    const child = await startProcess("wide/wide-run.ts", { root, topic, isLive });
    const time = await child.seconds();
    await child.stop();
    const { continuum, remove } = await benchProject({ jobs: [totals], log: kafka({ brokers: kafkaBrokers }) }, root);
    await duck.check(continuum, totals, totalsSql);
    await remove();
    return time;
  };
  for (const { title, isLive } of only.map((name) => wideRuns[name])) {
    const [times] = await inTurns(runs, [() => turn(isLive)], 0);
    reportMedian(`First result from a new stream of ${width} columns, by ${title}`, times, "s", 1);
  }
  duck.close();
}
