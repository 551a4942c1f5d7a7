import { setTimeout } from "node:timers/promises";
import { kafka } from "../../app/index.ts";
import { kafkaBrokers } from "../services.ts";
import { bareDuckDb, benchProject } from "./bench-project.ts";
import { inTurns, millions, report, seconds } from "./timing.ts";
import { filledTopic } from "./topics.ts";
import { ordersSql, workload } from "./workload.ts";

/** From starting a run behind a backlog until a record that was just produced shows in a query. */
export async function recovery({ scale, runs }) {
  const duck = await bareDuckDb();
  const sizes = [20e6, 2e6].map((records) => Math.ceil(records * scale));
  let marker = 1000;
  const behind = async (records) => {
    // A topic of its own, since this adds records to it.
    const ordersTopic = await filledTopic(duck, records + 1, ordersSql);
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
  report("First new result after a restart, by backlog", [millions(sizes[0]), long], [millions(sizes[1]), short], 1.5);
  duck.close();
}
