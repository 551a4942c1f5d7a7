import { join } from "node:path";
import { kafka, postgres, s3 } from "continuum-pipeline";
import { expect, test } from "vitest";
import { freshBucket, freshDatabase, freshTopic, kafkaBrokers, s3Options } from "../../../services.ts";
import { Deployment, eventually, live } from "../../deployment.ts";
import { findValue } from "../../find-value.ts";
import { ann, annsEmail, erasedIn, order, ordersAndSpend, recordsIn, rowsIn } from "./people.ts";

test("beside a live run on Kafka, S3 and PostgreSQL the value goes, and neither the topic nor a backup brings it back", async () => {
  const deployment = new Deployment();
  const topic = await freshTopic({ partitions: 2 });
  const config = {
    log: kafka({ brokers: kafkaBrokers }),
    store: s3({ ...s3Options, bucket: await freshBucket() }),
    catalog: postgres(await freshDatabase()),
    jobs: [ordersAndSpend({ topic }).spend],
  };
  const [runner, operator] = [await deployment.open(config), await deployment.open(config)];
  const log = await deployment.connect(config.log);
  const store = await deployment.connect(config.store);
  const placesOfAnn = async (catalog = config.catalog) =>
    findValue(ann, { folders: [deployment.directory], store, catalog: await deployment.connect(catalog) });
  const backup = join(deployment.root, "backup");

  await live(runner, async () => {
    await log.append(topic, [
      [order(1, ann), order(2, "bob"), { value: `oops ${annsEmail}` }, { key: ann, value: null }],
    ]);
    await eventually(() => rowsIn(operator)).toHaveLength(2);
    await operator.archive();
    await log.append(topic, [[order(11, ann), order(12, "bob")]]);
    await eventually(() => rowsIn(operator)).toHaveLength(4);
    await operator.backup(backup);
    expect(await placesOfAnn()).not.toEqual([]);

    await operator.erase("orders", { where: { email: annsEmail }, yes: true });
    const report = await operator.erase("orders", { where: { user: ann }, yes: true });
    expect(report).toMatchObject({
      tombstones: 1,
      unreached: [{ place: "log" }, { place: "backups" }, { place: "store" }],
    });
    expect(await placesOfAnn()).toEqual([]);
    await log.append(topic, [[order(21, ann), order(22, "bob")]]);
    await eventually(() => rowsIn(operator)).toEqual(["0 bob 1", "10 bob 1", "20 bob 1"]);
    await eventually(() => erasedIn(operator)).toEqual({ values: 2, removed: 4, dropped: 1, unfinished: 0 });
  });
  await runner.close();
  await operator.close();

  const catalog = postgres(await freshDatabase());
  const restored = await deployment.open({ ...config, catalog });
  await restored.restore(backup);
  await restored.run({ once: true });
  expect(await recordsIn(restored)).toEqual(["2 bob", "12 bob", "22 bob"]);
  expect(await restored.verify()).toMatchObject({ ok: true });
  expect(await placesOfAnn(catalog)).toEqual([]);
});
