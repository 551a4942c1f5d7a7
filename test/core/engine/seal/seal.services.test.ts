import { join } from "node:path";
import { kafka, kafkaSink, postgres, postgresSink, s3 } from "continuum-pipeline";
import { expect, test } from "vitest";
import { freshBucket, freshDatabase, freshName, freshTopic, kafkaBrokers, s3Options } from "../../../services.ts";
import { Deployment, eventually, live } from "../../deployment.ts";
import { setLimits } from "../../set-limits.ts";
import { changesIn, select } from "../sinks/readers.ts";
import { day, jobsOf, salesOf } from "./books.ts";

test("sealed rows stay as they are in a table and a topic, and through a restore", async () => {
  setLimits({ inlineBytesMax: 0 });
  const deployment = new Deployment();
  const [url, topic, log] = [await freshDatabase(), freshName(), kafka({ brokers: kafkaBrokers })];
  const sinks = [postgresSink({ url, table: "daily" }), kafkaSink({ topic })];
  const config = {
    log,
    store: s3({ ...s3Options, bucket: await freshBucket() }),
    catalog: postgres(await freshDatabase()),
    jobs: jobsOf({ sales: salesOf({ topic: await freshTopic() }), sinks, freshness: [{ every: "0ms" }] }),
  };
  const [app, operator] = [await deployment.open(config), await deployment.open(config)];
  const sell = (number: number, cents: number) => app.append("sales", [{ shop: "a", cents, at: day(number) }]);
  const inTable = async () =>
    (await select(url, "SELECT total, _status FROM daily ORDER BY _time")).map((row) => `${row.total} ${row._status}`);

  await live(app, async () => {
    await sell(1, 10);
    await sell(2, 1);
    await eventually(inTable).toEqual(["10 complete", "1 provisional"]);
    await operator.seal("daily", { to: day(2) });
    await sell(1, 5);
    await sell(2, 1);
    await eventually(inTable).toEqual(["10 sealed", "2 provisional"]);
    await eventually(() => operator.query("booked")).toMatchObject([{ total: 5, cause: "records" }]);
    await operator.run({ once: true });
  });
  const inTopic = await changesIn(await deployment.connect(log), topic);
  expect(inTopic.map(([, row]) => row?.total)).toEqual([10, 1, 2]);

  const backup = join(deployment.root, "backup");
  await app.backup(backup);
  const restored = await deployment.open({ ...config, catalog: postgres(await freshDatabase()) });
  await restored.restore(backup);
  await restored.run({ once: true });
  expect(await inTable()).toEqual(["10 sealed", "2 provisional"]);
  expect(await restored.adjustments("daily")).toMatchObject({
    rows: [{ before: { total: 10 }, after: { total: 15 } }],
  });
  expect(await restored.verify()).toMatchObject({ ok: true, jobs: [{ sealsChecked: 1 }, {}] });
});
