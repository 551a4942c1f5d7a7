import { open } from "../../../app/index.ts";
import { seconds } from "../timing.ts";
import { regions } from "../workload.ts";
import { answerParent, parentsOptions } from "./answer-parent.ts";
import { liveJob } from "./jobs.ts";
import { watchingSink } from "./watching-sink.ts";

// A live job with much state, on the embedded log. It times each turn's records, from their append to its sink.
const { root, kind, within } = parentsOptions();

const sent = { orders: 0, paid: 0 };
const seen = { orders: 0, paid: 0 };
const latest = new Map();
const tallies = {
  /** New orders have regions past the usual ones, and no order was paid before this run. */
  join(row) {
    const before = latest.get(row._id) ?? { orders: 0, paid: 0 };
    latest.set(row._id, row);
    if (row.region >= regions) seen.orders += row.orders - before.orders;
    seen.paid += row.paid - before.paid;
  },
  process() {
    seen.orders++;
  },
};
const sink = watchingSink(tallies[kind]);
const job = liveJob(kind, { within, options: sink.options });
const continuum = await open({ jobs: [job] }, { root });
// The sink is given only what comes after this.
await continuum.run({ once: true });

function turn(orders, payments = []) {
  sent.orders += orders.length;
  sent.paid += payments.length;
  return seconds(async () => {
    await continuum.append("orders", orders);
    if (payments.length > 0) await continuum.append("payments", payments);
    await sink.seen(() => seen.orders >= sent.orders && seen.paid >= sent.paid);
  });
}

answerParent({ turn, queryToParquet: (_job, file) => continuum.queryToParquet(job, file) }, () => continuum.close());
await continuum.run();
