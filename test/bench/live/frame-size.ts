import { setTimeout } from "node:timers/promises";
import { count, job, max, open, previous, stream, sum, t } from "../../../app/index.ts";
import { limits } from "../../../core/base/limits.ts";
import { bareDuckDb } from "../bench-project.ts";
import { report, reportAmount } from "../report.ts";
import { inTurns, millions, percentile } from "../timing.ts";
import { start } from "../workload.ts";
import { projectWithHistory } from "./history.ts";
import { scaledCount } from "./plan.ts";
import { watchingSink } from "./watching-sink.ts";

/** The busy card has a payment every millisecond. A moving frame keeps its rows in memory, so it has fewer of them. */
export const frameKinds = {
  "over-moving": { rows: 1e5, withinMs: (rows) => rows },
  "over-running": { rows: 1e6, withinMs: () => undefined },
};

const payments = stream("payments", {
  columns: { id: t.int(), card: t.int(), cents: t.int(), at: t.timestamp() },
  time: "at",
});
const busyCard = 0;
const centsMax = 9973;

/** The time from one record's append until a sink has its row of `over`, on a card with a large frame and on a new one. */
export async function frameSize({ scale, runs, only = Object.keys(frameKinds) }) {
  const duck = await bareDuckDb();
  for (const name of only) {
    const rows = Math.ceil(frameKinds[name].rows * scale);
    const plan = { rows, withinMs: frameKinds[name].withinMs(rows), perTurn: scaledCount(200, scale), runs };
    const [busy, fresh] = await timeRecords(duck, plan);
    const medians = (turns) => turns.map((delays) => percentile(delays, 0.5));
    const title = `Latency of a live record in ${name}`;
    report(`${title}, by its frame's size`, [millions(rows), medians(busy)], ["1", medians(fresh)], undefined, "ms");
    reportAmount(`${title}, with a frame of ${millions(rows)}, p99`, percentile(busy.flat(), 0.99), " ms");
  }
  duck.close();
}

async function timeRecords(duck, { rows, withinMs, perTurn, runs }) {
  const flow = payments.over({ by: "card", within: withinMs ? `${withinMs}ms` : "forever" }, (payment) => ({
    n: count(),
    total: sum(payment.cents),
    most: max(payment.cents),
    before: previous(payment.id),
  }));
  const paymentsSql = (numbers, card) =>
    `SELECT i AS id, ${card} AS card, i % ${centsMax} AS cents, make_timestamptz((${start} + i) * 1000) AS "at"
    FROM ${numbers} r(i)`;
  const history = paymentsSql(`range(${rows})`, busyCard);
  const root = await projectWithHistory(duck, { jobs: [job("frames", flow)] }, payments, `(${history})`);

  let lastSeen = -1;
  const sink = watchingSink(({ id }) => {
    lastSeen = id;
  });
  const frames = job("frames", flow, sink.options);
  const continuum = await open({ jobs: [frames] }, { root });
  // The sink is given only what comes after this.
  await continuum.run({ once: true });
  const running = continuum.run();

  const cardsSent = [];
  const turn = (cardOf) => async () => {
    const delays = [];
    while (delays.length < perTurn) {
      // Otherwise each record would wait for the gap between two ticks.
      await setTimeout(2 * limits.tickMsMin);
      const id = rows + cardsSent.length;
      cardsSent.push(cardOf(id));
      const sentAt = performance.now();
      await continuum.append(payments, [{ id, card: cardOf(id), cents: id % centsMax, at: start + id }]);
      await sink.seen(() => lastSeen === id);
      delays.push(performance.now() - sentAt);
    }
    return delays;
  };
  const delays = await inTurns(runs, [turn(() => busyCard), turn((id) => id)]);

  // No two payments have the same time, so SQL's own RANGE frame is the same as ours.
  const live = paymentsSql(`range(${rows}, ${rows + cardsSent.length})`, `[${cardsSent}][i - ${rows} + 1]`);
  const expected = `SELECT id, count(*) OVER w, sum(cents) OVER w, max(cents) OVER w,
      max(id) OVER (PARTITION BY card ORDER BY id ${frameSql(withinMs, "1 PRECEDING")})
    FROM (${history} UNION ALL ${live}) WINDOW w AS (PARTITION BY card ORDER BY id ${frameSql(withinMs, "CURRENT ROW")})`;
  await duck.check(continuum, frames, expected, "id, n, total, most, before");
  await continuum.close();
  await running;
  return delays;
}

function frameSql(withinMs, end) {
  return `RANGE BETWEEN ${withinMs ? withinMs - 1 : "UNBOUNDED"} PRECEDING AND ${end}`;
}
