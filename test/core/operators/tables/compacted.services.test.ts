import { setTimeout } from "node:timers/promises";
import { kafka } from "continuum-pipeline";
import { expect, test } from "vitest";
import { readTopic } from "../../../connectors/collected-records.ts";
import { eventually } from "../../../connectors/kafka/broker.ts";
import { freshTopic, kafkaBrokers } from "../../../services.ts";
import { SettableClock, testProject } from "../../project.ts";
import { at, centsOf, order, price, shop, tombstone } from "./prices.ts";

test("a table reads a topic that Kafka has compacted, with no hole", async () => {
  const config = { "cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0" };
  const [topic, ordersTopic] = await Promise.all([freshTopic({ config }), freshTopic()]);
  const { prices, orders, priced } = shop({ prices: { topic }, orders: { topic: ordersTopic } });
  const project = await testProject({
    jobs: [priced],
    log: kafka({ brokers: kafkaBrokers }),
    clock: new SettableClock(),
  });
  const { app, log } = project;
  const offsets = async () => (await readTopic(log, topic)).flat().map(({ offset }) => offset);

  await app.append(prices, [price("a", 1, "09:00"), price("b", 2, "09:00"), price("a", 3, "09:30")]);
  await app.append(prices, [price("c", 4, "09:40"), price("a", 500, "10:00")]);
  await tombstone(project, "b", "10:20", topic);
  // Only a segment that has been closed is compacted, and a later record is what closes it.
  await setTimeout(200);
  await app.append(prices, [price("z", 9, "11:00")]);
  // Each append is a transaction, whose marker takes an offset too.
  await eventually(offsets).toEqual([4, 5, 7, 9]);

  await app.append(
    orders,
    ["a", "b", "c"].map((sku) => order(sku, "10:30")),
  );
  await app.advance(orders, at("11:00"));
  await project.run();
  expect(await centsOf(app, "priced", { to: at("11:00"), require: "complete" })).toEqual([500, null, 4]);
  await app.archive();
  expect(await centsOf(app, "prices")).toEqual([4, 500, 9]);
  expect((await app.catalog(prices)).holes).toEqual([]);
  expect(await app.verify()).toMatchObject({ faults: [] });
  expect(project.warnings).toEqual([]);
});
