import { bareDuckDb } from "../bench-project.ts";
import { startArchivingFlink } from "../peers/flink-live.ts";
import { figure, report, reportAmount } from "../report.ts";
import { millions, percentile } from "../timing.ts";
import { emptyTopic, withTopics } from "../topics.ts";
import { regions } from "../workload.ts";
import { drive, warmUp, whileFollowing } from "./drive.ts";
import { continuumEngine } from "./engines.ts";
import { groupKey, groupOf, Ledger } from "./ledger.ts";
import { tickMs } from "./loads.ts";
import { scaledMs, warmUpMs } from "./plan.ts";
import { PrebuiltOrders } from "./prebuilt-orders.ts";

/** Records a second. Each is about 1.4 times the last, and gives every region the same number in a tick. */
const ladder = [20, 40, 60, 80, 120, 160, 240, 340, 480, 680, 960, 1360].map((thousands) => 1000 * thousands);
/** Climbing begins here, and goes down instead if this is too much. */
const firstRung = ladder.indexOf(120_000);
const p99MsMax = 1000;
/** An archive may trail by the segment that is filling and two being written. Further behind, it is not keeping up. */
const unarchivedMax = 2_500_000;
const peakGiBMax = 1 + 150 / 1024;

/** The highest rate at which Rollup's p99 stays under a second while every order is archived too. */
export async function steadyRate(options) {
  const ours = await climb(continuumEngine, warmUpMs.node, options);
  if (!options.peers) return;
  const duck = await bareDuckDb();
  const flink = await startArchivingFlink(duck);
  const theirs = await climb(flink, warmUpMs.jvm, options);
  await flink.stop();
  duck.close();
  // Flink's rate comes first, so that lower is better here too.
  report(
    "L7. Highest steady rate of Rollup, Flink's to ours",
    ["Flink", [theirs]],
    ["Continuum", [ours]],
    1,
    "a second",
  );
}

/** Gives the highest rate that an engine held, or 0. One job runs through all the rungs, and catches up between them. */
function climb(engine, warmMs, { scale, runs }) {
  return withTopics(async () => {
    const topics = { ordersTopic: await emptyTopic(), resultsTopic: await emptyTopic() };
    const running = await engine.start("rollup", topics);
    const load = new RollupLoad(topics.ordersTopic);
    const plan = { leadMs: scaledMs(2000, scale), stretchMs: scaledMs(3500, scale), runs };
    const tryRate = async (rate) => {
      const rung = await timeRung(running, load, rate, plan);
      console.log(`    ${engine.name} ${describe(rung)}`);
      return rung;
    };
    // A trial at a small scale has only the lowest rung.
    const rates = scale < 0.1 ? ladder.slice(0, 1) : ladder;
    const first = Math.min(firstRung, rates.length - 1);
    const work = async () => {
      const ms = scaledMs(warmMs, scale);
      await warmUp(running, load.at(rates[first], ms), ms);
      return highestSteady(rates, first, tryRate);
    };
    const best = await whileFollowing(topics.resultsTopic, (row) => load.ledger.see(row), work);
    await running.stop();

    const title = `L7. Highest steady rate of Rollup, ${engine.name}`;
    reportAmount(title, best?.rate ?? 0, " records a second");
    if (best?.rate === ladder.at(-1)) console.log("    That is the top of the ladder, so it may hold more.");
    if (best?.peakGiB) reportAmount(`${title}, peak memory up to it`, best.peakGiB, " GiB", peakGiBMax);
    return best?.rate ?? 0;
  });
}

/** Goes down from the first rate until one is steady, or else up from it until one is not. */
async function highestSteady(rates, first, tryRate) {
  let best = await tryRate(rates[first]);
  if (!isSteady(best)) {
    for (const rate of rates.slice(0, first).toReversed()) {
      const rung = await tryRate(rate);
      if (isSteady(rung)) return rung;
    }
    return undefined;
  }
  for (const rate of rates.slice(first + 1)) {
    const rung = await tryRate(rate);
    if (!isSteady(rung)) break;
    best = rung;
  }
  return best;
}

async function timeRung(running, load, rate, plan) {
  const ms = plan.leadMs + plan.runs * plan.stretchMs;
  const { stretches, cores, sendDelays } = await drive(running, load.at(rate, ms), plan);
  const unarchived = load.sent - (await running.archived());
  if (unarchived < 0) throw new Error(`The archive has ${-unarchived} more orders than were sent.`);
  const p99 = percentile(stretches.flat(), 0.99);
  return { rate, p99, unarchived, cores, sendDelays, peakGiB: await running.peakGiB?.() };
}

const isSteady = ({ p99, unarchived }) => p99 < p99MsMax && unarchived <= unarchivedMax;

function describe(rung) {
  const { rate, p99, unarchived, cores, sendDelays } = rung;
  const sendP99 = percentile(sendDelays, 0.99);
  const figures = [
    `p99 ${figure(p99)} ms, of which ${figure(sendP99)} to reach the broker`,
    `${millions(unarchived)} not yet archived`,
    `${figure(cores.engine)} cores, and ${figure(cores.harness)} for the harness`,
  ];
  const isSaturated = !isSteady(rung) && sendP99 > p99MsMax / 2;
  const warning = isSaturated ? " THE PRODUCER OR THE BROKER SATURATED, so the engine may hold more." : "";
  return `${isSteady(rung) ? "held" : "did not hold"} ${rate} a second: ${figures.join("; ")}.${warning}`;
}

/** Orders at one rate after another, with one ledger for them all. */
class RollupLoad {
  ledger = new Ledger(groupOf, "orders");
  sent = 0;
  #topic;

  constructor(topic) {
    this.#topic = topic;
  }

  /** The load at one rate, for about so long. */
  at(rate, ms) {
    const perTick = (rate * tickMs) / 1000;
    const orders = new PrebuiltOrders(perTick, Math.ceil(ms / tickMs));
    const writes = (due) => {
      const now = Date.now();
      const { batches, totals } = orders.next(now);
      for (let region = 0; region < regions; region++) this.ledger.expect(groupKey(now, region), totals[region], due);
      this.sent += perTick;
      return [{ topic: this.#topic, batches }];
    };
    return { ledger: this.ledger, writes };
  }
}
