import { bareDuckDb } from "../bench-project.ts";
import { report } from "../report.ts";
import { inTurns, millions } from "../timing.ts";
import { ordersSql, regions, start } from "../workload.ts";
import { projectWithHistory } from "./history.ts";
import { liveJob } from "./jobs.ts";
import { scaledCount } from "./plan.ts";
import { startProcess } from "./start-process.ts";

const perTurn = 500;
/** It is prime to every size here, so its multiples are spread over the whole of the state. */
const stride = 7919 * 13;

const joinOf = (within, label = "") => ({
  title: `${label}Live records through reconcile within ${within}, by orders waiting`,
  held: `of reconcile within ${within}, by orders waiting`,
  sizes: [10e6, 1e6],
  start: (duck, records) => waitingOrders(duck, records, within),
});

export const waitingJobs = {
  "waiting-15m": joinOf("15m"),
  "waiting-48h": joinOf("48h", "S2. "),
  "waiting-process": {
    title: "Live records through process, by keys",
    held: "of process, by keys",
    sizes: [1e6, 1e5],
    start: manyKeys,
  },
};

/** From appending a few records to a live run until its sink has their results, with much state and with a tenth. */
export async function waiting({ scale, runs, only = Object.keys(waitingJobs) }) {
  const duck = await bareDuckDb();
  const turns = runs * scaledCount(10, scale);
  for (const name of only) {
    const { title, held, sizes, start } = waitingJobs[name];
    const records = sizes.map((size) => Math.ceil(size * scale));
    const sides = [];
    for (const size of records) sides.push(await start(duck, size));
    const times = await inTurns(
      turns,
      sides.map(({ turn }) => turn),
      Math.min(turns, 5),
    );
    const peaks = [];
    for (const { running, check } of sides) {
      peaks.push([await running.peakGiB()]);
      await check();
      await running.stop();
    }
    const named = (values) => values.map((side, at) => [millions(records[at]), side]);
    report(title, ...named(times), 1.5);
    report(`S4. Peak memory of a live run ${held}`, ...named(peaks), 1.5, "GiB");
  }
  duck.close();
}

/** The history is made here, so that the measured process's memory is that of the live run alone. */
async function startWithHistory(duck, kind, within, historySql) {
  const job = liveJob(kind, { within });
  const root = await projectWithHistory(duck, { jobs: [job] }, "orders", historySql);
  return { job, running: await startProcess("live/waiting-run.ts", { root, kind, within }) };
}

/**
 * Every earlier order waits for its payment, and each turn has 500 orders and 500 payments. With a reach of 48 hours
 * all the orders are in range, and the payments are for orders from all over it.
 */
async function waitingOrders(duck, records, within) {
  const { job, running } = await startWithHistory(duck, "join", within, ordersSql(0, records));
  const newOrders = (from, to) => `SELECT * REPLACE (region + ${regions} AS region) FROM ${ordersSql(from, to)}`;
  const paid = [];
  let ordered = records;
  const turn = async () => {
    const orders = await duck.rows(newOrders(ordered, ordered + perTurn));
    ordered += perTurn;
    const reach = within === "48h" ? ordered : Math.min(400_000, ordered);
    const payments = Array.from({ length: perTurn }, (_, at) => ({
      orderId: ordered - 1 - (((paid.length + at) * stride) % reach),
      cents: 1,
      at: start + 2 * ordered,
    }));
    paid.push(...payments.map(({ orderId }) => orderId));
    return running.turn(orders, payments);
  };
  const check = () =>
    duck.check(
      running,
      { name: job.name },
      `SELECT time_bucket(INTERVAL 1 MINUTE, "at") AS "windowStart", region, count(*), count("orderId")
      FROM (FROM ${ordersSql(0, records)} UNION ALL ${newOrders(records, ordered)})
      LEFT JOIN (SELECT unnest([${paid}]) AS "orderId") ON id = "orderId" GROUP BY ALL`,
    );
  return { running, turn, check };
}

/** Each customer has ordered once, and each turn has 500 more orders, from customers all over the state. */
async function manyKeys(duck, keys) {
  const inOrder = (from, to) =>
    `(SELECT * REPLACE (id * ${stride} % ${keys} AS customer, make_timestamptz((${start} + 2 * id) * 1000) AS "at")
      FROM ${ordersSql(from, to)})`;
  const { job, running } = await startWithHistory(duck, "process", undefined, inOrder(0, keys));
  let ordered = keys;
  const turn = async () => {
    const orders = await duck.rows(`FROM ${inOrder(ordered, ordered + perTurn)}`);
    ordered += perTurn;
    return running.turn(orders);
  };
  const expected = () => `SELECT id, sum(cents) OVER (PARTITION BY customer ORDER BY id) FROM ${inOrder(0, ordered)}`;
  const check = () => duck.check(running, { name: job.name }, expected(), "id, spent");
  return { running, turn, check };
}
