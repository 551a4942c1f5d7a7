import { setTimeout } from "node:timers/promises";
import { kafka } from "../../app/index.ts";
import { kafkaBrokers } from "../services.ts";
import { bareDuckDb, benchProject } from "./bench-project.ts";
import { startFlink } from "./peers/flink.ts";
import { flinkCatchUp } from "./peers/flink-catch-up.ts";
import { inFlink } from "./peers/flink-workload.ts";
import { report, reportMedian } from "./report.ts";
import { inTurns, millions, seconds } from "./timing.ts";
import { filledTopic } from "./topics.ts";
import { byHand, ordersSql, regions, workload } from "./workload.ts";

/**
 * From starting a run behind a backlog until a record that was just produced shows in a query.
 * It adds records to the topics, so it comes after every other measure that reads them.
 */
export async function recovery({ scale, runs, peers }) {
  const duck = await bareDuckDb();
  const sizes = [20e6, 2e6].map((records) => Math.ceil(records * scale));
  // New records have regions past the usual ones, by which they are known.
  let marker = regions;
  const behind = async (records) => {
    const ordersTopic = await filledTopic(duck, records, ordersSql);
    const { orders, rollup } = workload({ ordersTopic });
    const { continuum, remove } = await benchProject({ jobs: [rollup], log: kafka({ brokers: kafkaBrokers }) });
    const [region, at] = [++marker, new Date()];
    await continuum.append(orders, [{ id: -region, customer: 0, region, cents: 1, at }]);
    let running = Promise.resolve();
    const time = await seconds(async () => {
      running = continuum.run();
      const isShown = async () =>
        (await continuum.query(rollup, { from: at.getTime() - 60_000 })).some((row) => row.region === region);
      while (!(await isShown())) await Promise.race([setTimeout(10), running]);
    });
    await remove();
    await running;
    return time;
  };
  const [long, short] = await inTurns(
    2 * runs + 1,
    sizes.map((records) => () => behind(records)),
  );
  const title = "First new result after a restart";
  report(`S5. ${title}, by backlog`, [millions(sizes[0]), long], [millions(sizes[1]), short], 1.2);
  // Flink's time grows with the backlog and ours doesn't, so a ratio of the two would only reflect the size chosen.
  const behindMost = `${title} behind ${millions(sizes[0])} orders`;
  reportMedian(`${behindMost}, Continuum`, long, "s");
  if (peers) reportMedian(`${behindMost}, Flink`, await flinkBehind(duck, sizes[0], regions + 1, runs), "s");
  duck.close();
}

/**
 * Flink reads in order, so a new record shows when it reaches the end of the topic. It is spared the archive,
 * since we haven't archived the backlog by then either, and the wait for a watermark and a checkpoint.
 */
async function flinkBehind(duck, records, marker, runs) {
  const { orders } = workload({ ordersTopic: await filledTopic(duck, records, ordersSql) });
  const expected = await duck.keep(byHand.rollup(ordersSql(0, records)));
  const check = async (rows) => {
    await duck.same("Flink's rollup", `${rows} WHERE region < ${regions}`, expected);
    await duck.same("Flink's new record", `SELECT orders ${rows} WHERE region = ${marker}`, "SELECT 1");
  };
  const flink = await startFlink("throughput");
  const job = { streams: [orders], queries: [{ ...inFlink.rollup, check }], archived: false };
  const [times] = await inTurns(runs, [await flinkCatchUp(flink, duck, job)], 0);
  await flink.stop();
  return times;
}
