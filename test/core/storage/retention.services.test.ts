import { kafka, postgres, s3 } from "continuum-pipeline";
import kafkajs from "kafkajs";
import { expect, test } from "vitest";
import { freshBucket, freshDatabase, freshTopic, kafkaBrokers, s3Options, withKafkaAdmin } from "../../services.ts";
import { Deployment, eventually, live, streamStatus, totals } from "../deployment.ts";
import { HeldLog } from "../held-log.ts";
import { during, expectedTotals, hourly, readings } from "../readings.ts";

const minuteMs = 60_000;
const retaining = (minutes: number) => ({ "retention.ms": `${minutes * minuteMs}`, "segment.ms": `${minuteMs}` });

test("offsets near the retention edge are saved first, so retention during a recovery loses nothing", async () => {
  const topic = await freshTopic({ config: retaining(60) });
  const deployment = new Deployment();
  const producer = await deployment.connect(kafka({ brokers: kafkaBrokers }));
  const all = during(0, 12, 500);
  const send = (from: number, to: number, loggedAt: number) =>
    producer.append(topic, [all.slice(from, to).map((row) => ({ value: JSON.stringify(row), loggedAt }))]);
  await send(0, 1000, Date.now() - 50 * minuteMs);
  await send(1000, 6000, Date.now());

  const log = new HeldLog(kafka({ brokers: kafkaBrokers }));
  // The middle of the backlog waits, so a reader that went newest first would never reach the oldest offsets.
  log.allows = ({ from }) => from < 1000 || from >= 4000;
  const app = await deployment.open({
    log,
    store: s3({ ...s3Options, bucket: await freshBucket() }),
    catalog: postgres(await freshDatabase()),
    jobs: [hourly(readings({ topic, archive: { segmentSize: "32KiB" } }))],
  });
  await live(app, async () => {
    await eventually(() => totals(app)).toMatchObject(expectedTotals([...all.slice(0, 1000), ...all.slice(4500)]));
    const configEntries = Object.entries(retaining(30)).map(([name, value]) => ({ name, value }));
    const resources = [{ type: kafkajs.ConfigResourceTypes.TOPIC, name: topic, configEntries }];
    await withKafkaAdmin((admin) => admin.alterConfigs({ validateOnly: false, resources }));
    await eventually(() => producer.describe(topic)).toMatchObject({ partitions: [{ start: 1000 }] });
    expect((await streamStatus(app)).unread).toBeGreaterThan(1000);

    log.allows = () => true;
    await eventually(() => totals(app)).toEqual(expectedTotals(all));
  });
  await deployment.closeAll();
  expect(deployment.complaints.filter((line) => line.startsWith("error"))).toEqual([]);
});

test("the oldest offsets are in the archive, not only read, before the rest of the backlog is", async () => {
  const topic = await freshTopic({ config: retaining(60) });
  const deployment = new Deployment();
  const producer = await deployment.connect(kafka({ brokers: kafkaBrokers }));
  const loggedAt = Date.now() - 59 * minuteMs;
  await producer.append(topic, [during(0, 6, 500).map((row) => ({ value: JSON.stringify(row), loggedAt }))]);
  const source = readings({ topic, archive: { segmentAge: "1h" } });
  const app = await deployment.open({ log: kafka({ brokers: kafkaBrokers }), streams: [source] });
  await live(app, async () => {
    await eventually(async () => (await app.catalog(source, { files: true })).files?.[0]?.from).toBe(
      "2024-03-01T00:00:00.000Z",
    );
  });
});
