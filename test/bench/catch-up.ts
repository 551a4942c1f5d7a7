import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { quote } from "../../core/sql/text.ts";
import { freshName, kafkaClient } from "../services.ts";
import { bareDuckDb, scratch } from "./bench-project.ts";
import { report } from "./report.ts";
import { timeCatchUp } from "./time-catch-up.ts";
import { inTurns, millions, seconds } from "./timing.ts";
import { filledTopic, kcat } from "./topics.ts";
import { byHand, ordersSql, workload } from "./workload.ts";

/** Without the first of these, librdkafka naps for a second whenever its queue fills. */
const drainFast = [
  "fetch.queue.backoff.ms=5",
  "max.partition.fetch.bytes=8388608",
  "fetch.wait.max.ms=10",
  "check.crcs=true",
];

/** Reading a topic, archiving it with its raw messages, and Rollup; against two readers that do less. */
export async function catchUp({ scale, runs }) {
  const records = Math.ceil(20e6 * scale);
  const duck = await bareDuckDb();
  const ordersTopic = await filledTopic(duck, records, ordersSql);
  const { rollup } = workload({ ordersTopic });
  const expected = await duck.keep(byHand.rollup(ordersSql(0, records)));
  const continuumSide = () => timeCatchUp([rollup], (continuum) => duck.check(continuum, rollup, expected));
  const kcatSide = () =>
    seconds(() =>
      kcat("-C", "-t", ordersTopic, "-e", "-q", "-f", "", ...drainFast.flatMap((setting) => ["-X", setting])),
    );
  const [ours, drained, consumed] = await inTurns(
    runs,
    [continuumSide, kcatSide, () => consume(ordersTopic, records, duck, expected)],
    0,
  );
  const title = `Catching up on ${millions(records)} orders with Rollup`;
  report(`B4. ${title}, to kcat draining them`, ["Continuum", ours], ["kcat", drained], 1.5);
  report(`${title}, to a kafkajs consumer`, ["Continuum", ours], ["kafkajs", consumed], 0.5);
  duck.close();
}

/** The consumer that one would write by hand: Rollup in a Map, archiving nothing. Joining the group is not timed. */
async function consume(topic, records, duck, expected) {
  const consumer = kafkaClient().consumer({ groupId: freshName(), maxBytesPerPartition: 1 << 20 });
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  const totals = new Map();
  let seen = 0;
  let began = 0;
  await new Promise((resolve, reject) => {
    consumer.on(consumer.events.GROUP_JOIN, () => {
      began = performance.now();
    });
    const eachBatch = async ({ batch }) => {
      for (const { value } of batch.messages) {
        const order = JSON.parse(value.toString());
        const key = Math.floor(Date.parse(order.at) / 60_000) * 1000 + order.region;
        const total = totals.get(key) ?? { orders: 0, cents: 0 };
        total.orders++;
        total.cents += order.cents;
        totals.set(key, total);
      }
      seen += batch.messages.length;
      if (seen >= records) resolve();
    };
    consumer.run({ eachBatch, autoCommit: false }).catch(reject);
  });
  const time = (performance.now() - began) / 1000;
  await consumer.disconnect();
  const file = join(scratch(), "totals.json");
  writeFileSync(file, JSON.stringify([...totals].map(([key, total]) => ({ key, ...total }))));
  const found = `SELECT make_timestamptz(key // 1000 * 60000000), key % 1000, orders, cents FROM read_json(${quote(file)})`;
  await duck.same("The kafkajs consumer", found, expected);
  return time;
}
