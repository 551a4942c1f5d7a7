import { setTimeout } from "node:timers/promises";
import { figure, reportAmount } from "../report.ts";
import { median, percentile, until } from "../timing.ts";
import { withTopics } from "../topics.ts";
import { coresDuring } from "./cores.ts";
import { produceSteadily } from "./pace.ts";
import { scaledCount, scaledMs } from "./plan.ts";
import { connectProducer } from "./producer.ts";
import { startTicks } from "./ticks.ts";
import { createView, subscribe } from "./view-client.ts";

const perSecond = 50;
const tickMs = 100;

/** The targets are for one client of each view. */
export const viewSizes = {
  "views-4": { streams: 4, clientsEach: [1, 10] },
  "views-100": { streams: 100, clientsEach: [1, 10], target: { label: "L4", p99: 100, cores: 0.5 } },
  "views-1000": { streams: 1000, clientsEach: [1], target: { label: "L5", p99: 500, cores: 1 } },
};

/** From producing a record to a client's event that includes it, with one view for each stream. */
export async function views({ scale, runs, only = Object.keys(viewSizes) }) {
  const plan = { warmMs: scaledMs(8000, scale), stretchMs: scaledMs(4000, scale), runs };
  for (const name of only) {
    const { clientsEach, target } = viewSizes[name];
    const streams = scaledCount(viewSizes[name].streams, scale);
    const sides = await withTopics(() => timeViews(streams, clientsEach, plan));
    for (const side of sides) reportSide(streams, side, side.each === 1 ? target : undefined);
  }
}

function reportSide(streams, { each, delays, cores }, target) {
  const label = target ? `${target.label}. ` : "";
  const title = `${label}${streams} views of ${perSecond} records a second each, ${each * streams} clients`;
  reportAmount(`${title}, p50`, percentile(delays, 0.5), " ms");
  reportAmount(`${title}, p99`, percentile(delays, 0.99), " ms", target?.p99);
  reportAmount(`${title}, cores used`, median(cores.map(({ engine }) => engine)), "", target?.cores);
  console.log(`    The harness used ${figure(median(cores.map(({ harness }) => harness)))} cores.`);
}

/** The numbers of clients take turns. Gives the delays and the cores used with each. */
async function timeViews(streams, clientsEach, { warmMs, stretchMs, runs }) {
  const { running, writes } = await startTicks(streams);
  const serverUrl = await running.serve();
  const urls = [];
  for (let at = 0; at < streams; at++) urls.push(await createView(serverUrl, `ticks${at}`));

  /** When each tick was due to be sent, and the list for its delays, by its place. It is the same in every stream. */
  const sent = [];
  const onNew = (from, to) => {
    const now = performance.now();
    for (let place = from; place < to; place++) sent[place].delays?.push(now - sent[place].due);
  };
  const connect = async (each) => {
    const clients = [];
    // They connect one round at a time, so as not to overflow the server's queue of connections.
    for (let round = 0; round < each; round++) {
      clients.push(...urls.map((url) => subscribe(url, onNew)));
      await allSee(clients, 0);
    }
    return clients;
  };

  const steady = await connect(1);
  /** The list for the delays of ticks that are sent now. Between stretches there is none. */
  let counted = null;
  const stopLoad = await startLoad((due) => {
    const prices = Array.from({ length: (perSecond * tickMs) / 1000 }, () => sent.push({ due, delays: counted }));
    return writes(prices);
  });
  await setTimeout(warmMs);

  const sides = clientsEach.map((each) => ({ each, delays: [], cores: [] }));
  for (let run = 0; run < runs; run++) {
    for (const side of sides) {
      const extra = await connect(side.each - 1);
      counted = side.delays;
      side.cores.push(await coresDuring(running, () => setTimeout(stretchMs)));
      counted = null;
      await allSee([...steady, ...extra], sent.length);
      for (const client of extra) client.close();
    }
  }
  await stopLoad();
  await allSee(steady, sent.length);
  for (const client of steady) client.close();
  await running.stop();
  return sides;
}

function allSee(clients, ticks) {
  return until(
    () => clients.every(({ seen }) => seen >= ticks),
    () => `Some clients never had a snapshot with ${ticks} ticks.`,
  );
}

/** Gives the way to stop it. */
async function startLoad(writes) {
  const producer = await connectProducer();
  let isOver = false;
  const producing = produceSteadily(producer, { tickMs, began: performance.now(), writes, isOver: () => isOver });
  return async () => {
    isOver = true;
    await producing;
    producer.close();
  };
}
