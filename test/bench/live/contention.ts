import { setTimeout } from "node:timers/promises";
import { bareDuckDb } from "../bench-project.ts";
import { millions, until } from "../timing.ts";
import { emptyTopic, withTopics } from "../topics.ts";
import { byHand, ordersSql, regions, start } from "../workload.ts";
import { contentionConfig } from "./contention-jobs.ts";
import { drive, whileFollowing } from "./drive.ts";
import { continuumEngine } from "./engines.ts";
import { projectWithHistory } from "./history.ts";
import { latencyRate } from "./latency.ts";
import { loads } from "./loads.ts";
import { latencyPlan, scaledCount } from "./plan.ts";
import { PrebuiltOrders } from "./prebuilt-orders.ts";
import { connectProducer } from "./producer.ts";
import { startProcess } from "./start-process.ts";
import { compareP99s, reportLatency, timeLatency } from "./time-latency.ts";

/** The history ends before this time, and the live records come after it. */
const historyEnd = start + 24 * 60 * 60_000;
/** For each second of the measure, the backlog has more orders than we have ever caught up on in a second. */
const backlogPerSecond = 700_000;

/** The aggregate's latency while its process also reads a backlog, re-runs and queries, against that with none. */
export async function contention(options) {
  const plan = latencyPlan(options, latencyRate);
  const title = `L6. Latency of aggregate at ${plan.rate} records a second`;
  const alone = reportLatency(title, "alone", await timeLatency(continuumEngine, "aggregate", plan));
  const { timed, summary } = await withTopics(() => timeBesideBulkWork(plan, options.scale));
  const busy = reportLatency(title, "beside bulk work", timed);
  compareP99s(`${title} beside bulk work`, busy, alone, 3);
  console.log(`    ${summary}`);
}

async function timeBesideBulkWork(plan, scale) {
  const duck = await bareDuckDb();
  const history = { records: Math.ceil(5e6 * scale), to: historyEnd };
  const historySql = ordersSql(0, history.records);
  const topics = { ordersTopic: await emptyTopic(), resultsTopic: await emptyTopic() };
  const root = await projectWithHistory(duck, contentionConfig(topics), "orders", historySql);
  // The backlog is not there for ever, so the warm-up runs straight into the stretches.
  const leadMs = plan.warmMs + plan.leadMs;
  const seconds = (leadMs + plan.runs * plan.stretchMs) / 1000;
  const backlog = await fillBacklog(scaledCount(backlogPerSecond * seconds, scale));

  const running = await startProcess("live/contention-run.ts", {
    root,
    topics: { ...topics, backlogTopic: backlog.topic },
    history,
  });
  const load = loads.aggregate(topics, plan.rate);
  // Records that the bulk work holds up until it ends are then late, and not lost to the measure.
  const endBulkWork = setTimeout(1000 * seconds + plan.leadMs).then(running.endBulkWork);
  const timed = await whileFollowing(
    topics.resultsTopic,
    (row) => Date.parse(row.windowStart) >= historyEnd && load.ledger.see(row),
    () => drive(running, load, { ...plan, leadMs }),
  );
  const progress = await endBulkWork;

  await checkBacklog(running, backlog);
  await duck.check(running, { name: "counts" }, `SELECT * EXCLUDE (cents) FROM (${byHand.rollup(historySql)})`);
  await running.stop();
  duck.close();
  return { timed, summary: summaryOf(progress, history, backlog) };
}

/** A low latency means little if the bulk work was starved, or ran out, so this says how far it got. */
function summaryOf({ reruns, queries, backlog: read }, history, backlog) {
  const repeats = `${reruns} re-runs and ${queries} queries of ${millions(history.records)} orders had finished`;
  const warning = read < backlog.orders ? "" : " THE BACKLOG RAN OUT, so the load was lighter than it should be.";
  return `By the end, ${repeats}, and ${millions(read)} of a backlog of ${millions(backlog.orders)} were read.${warning}`;
}

/** A new topic of old orders, 500 for each second of event time. Gives it with their totals. */
async function fillBacklog(records) {
  const perTick = 25 * regions;
  const ticks = Math.ceil(records / perTick);
  const backlog = { topic: await emptyTopic(), orders: ticks * perTick, cents: 0 };
  const orders = new PrebuiltOrders(perTick, ticks);
  const producer = await connectProducer();
  for (let tick = 0; tick < ticks; tick++) {
    const { batches, totals } = orders.next(start + 2 * tick * perTick);
    for (const { cents } of totals) backlog.cents += cents;
    await producer.send([{ topic: backlog.topic, batches }]);
  }
  producer.close();
  return backlog;
}

async function checkBacklog(running, backlog) {
  const isRight = async () => {
    if ((await running.backlogRead()) < backlog.orders) return false;
    const rows = await running.query("rollup");
    return ["orders", "cents"].every((name) => rows.reduce((sum, row) => sum + row[name], 0) === backlog[name]);
  };
  await until(isRight, () => "The backlog's job never had the right totals.", { everyMs: 200, timeoutMs: 300_000 });
}
