import { kafka } from "continuum-pipeline";
import { expect, test } from "vitest";
import { freshTopic, kafkaBrokers } from "../../services.ts";
import { Deployment } from "../deployment.ts";
import { during, hourly, readings } from "../readings.ts";

const hourMs = 3_600_000;

test.each([
  [1, "log"],
  [20, "archive"],
])("a run that ends leaves records %i hours into a day's retention in the %s", async (hours, tier) => {
  const topic = await freshTopic({ config: { "retention.ms": `${24 * hourMs}` } });
  const deployment = new Deployment();
  const log = kafka({ brokers: kafkaBrokers });
  const loggedAt = Date.now() - hours * hourMs;
  await (await deployment.connect(log)).append(topic, [
    during(0, 1, 10).map((row) => ({ value: JSON.stringify(row), loggedAt })),
  ]);
  const stream = readings({ topic });
  const app = await deployment.open({ log, jobs: [hourly(stream)] });
  await app.run({ once: true });
  expect((await app.catalog(stream)).ranges).toMatchObject([{ tier, rows: 10 }]);
});
