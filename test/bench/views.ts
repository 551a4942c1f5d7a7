import { once } from "node:events";
import { get } from "node:http";
import { setTimeout } from "node:timers/promises";
import { kafkaClient } from "../services.ts";
import { forkScript, scratch } from "./bench-project.ts";
import { report, reportAmount } from "./report.ts";
import { percentile } from "./timing.ts";
import { emptyTopic } from "./topics.ts";

const [perSecond, tickMs, symbols] = [50, 100, 5];
const aggregates = { ticks: { fn: "count" }, third: { fn: "nthLargest", column: "price", n: 3 } };

/** From producing a record to a client's event that includes it, with one view for each stream. */
export async function views({ scale, runs }) {
  const [warmMs, stretchMs] = [15_000, 10_000].map((ms) => Math.max(ms * scale, 500));
  for (const count of [100, 4].map((streams) => Math.max(Math.round(streams * Math.min(10 * scale, 1)), 1))) {
    const topics = [];
    while (topics.length < count) topics.push(await emptyTopic(1));
    const child = await forkScript("views-run.ts", [scratch(), ...topics]);
    const exited = once(child, "exit");
    const [url] = await once(child, "message");
    const load = await startLoad(topics);
    const cpuSeconds = async () => {
      child.send("time");
      const [{ user, system }] = await once(child, "message");
      return (user + system) / 1e6;
    };
    const ids = [];
    for (const at of topics.keys()) {
      const body = JSON.stringify({ stream: `ticks${at}`, groupBy: ["symbol"], aggregates });
      const reply = await fetch(`${url}/v1/views`, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body,
      });
      ids.push((await reply.json()).id);
    }
    const sides = [1, 10].map((clients) => ({ clients, cores: [], delays: [] }));
    const follow = (side) => ids.map((id, at) => subscribe(`${url}/v1/views/${id}`, load.sent[at], side));
    let counted = { delays: [] };
    const steady = follow(() => counted.delays);
    await setTimeout(warmMs);
    for (let run = 0; run < runs; run++) {
      for (const side of sides) {
        const extra = Array.from({ length: side.clients - 1 }, () => follow(() => counted.delays)).flat();
        await Promise.all(extra.map(({ ready }) => ready));
        const [before, began] = [await cpuSeconds(), performance.now()];
        counted = side;
        await setTimeout(stretchMs);
        await Promise.all([...steady, ...extra].map(({ next }) => next()));
        counted = { delays: [] };
        side.cores.push((1000 * ((await cpuSeconds()) - before)) / (performance.now() - began));
        for (const { close } of extra) close();
      }
    }
    for (const { close } of steady) close();
    await load.stop();
    child.disconnect();
    await exited;
    const title = `${count} views of ${perSecond} records a second each`;
    for (const { clients, delays } of sides) {
      reportAmount(`${title}, ${clients * count} clients, p50`, percentile(delays, 0.5), " ms");
      reportAmount(`${title}, ${clients * count} clients, p99`, percentile(delays, 0.99), " ms", 250);
    }
    report(
      `${title}, processor time by clients`,
      ...sides.toReversed().map(({ clients, cores }) => [`${clients * count}`, cores]),
      undefined,
      "cores",
    );
  }
}

/** `sent` has, for each topic, the time at which each record was due, and its price. */
async function startLoad(topics) {
  const producer = kafkaClient().producer();
  await producer.connect();
  const sent = topics.map(() => []);
  let isOver = false;
  const produce = async () => {
    for (let due = performance.now(); !isOver; due += tickMs) {
      await setTimeout(Math.max(due - performance.now(), 0));
      const topicMessages = topics.map((topic, at) => {
        const messages = Array.from({ length: (perSecond * tickMs) / 1000 }, () => {
          const price = sent[at].push(due);
          return { value: JSON.stringify({ symbol: `S${price % symbols}`, price, at: new Date() }) };
        });
        return { topic, messages };
      });
      await producer.sendBatch({ topicMessages, acks: 1 });
    }
    await producer.disconnect();
  };
  const done = produce();
  const stop = () => {
    isOver = true;
    return done;
  };
  return { sent, stop };
}

/** A client that checks each snapshot, and notes the delay of each record that is new in it. */
function subscribe(url, sent, delays) {
  let [text, seen] = ["", undefined];
  let onEvent = () => {};
  const next = () =>
    new Promise((resolve) => {
      onEvent = resolve;
    });
  const take = ({ rows }) => {
    const total = rows.reduce((sum, { ticks }) => sum + ticks, 0);
    // Prices count up, so a symbol's third largest is two rounds of symbols before its last.
    const thirds = rows.map(({ third }) => third ?? 0);
    if (total > 3 * symbols && Math.max(...thirds) !== total - 2 * symbols)
      throw new Error(`A view is wrong: ${JSON.stringify(rows)}`);
    for (seen ??= total; seen < total; seen++) delays().push(performance.now() - sent[seen]);
    onEvent();
  };
  const request = get(url, { agent: false, headers: { accept: "text/event-stream" } }, (response) => {
    response
      .on("error", () => {})
      .on("data", (chunk) => {
        const events = (text + chunk).split("\n\n");
        text = events.pop();
        for (const event of events) if (event !== ":") take(JSON.parse(event.slice("data: ".length)));
      });
  });
  return { ready: next(), next, close: () => request.on("error", () => {}).destroy() };
}
