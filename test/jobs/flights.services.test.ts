import { rmSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { feedNames } from "../../jobs/flights/feeds.ts";
import { Folder } from "../app/command.ts";
import { deleteTopic } from "../connectors/kafka/broker.ts";
import { freshBucket, freshTopic, kafkaBrokers, s3Options, withKafkaAdmin } from "../services.ts";
import { expectEveryFileToMatch, flightsFiles } from "./flights-expected.ts";

test("every expected file matches on Kafka and S3, after Kafka's old records are deleted", async () => {
  for (const name of feedNames) {
    await freshTopic({ name, partitions: 3 });
    onTestFinished(() => deleteTopic(name));
  }
  const project = new Folder(flightsFiles("kafka-s3.config.ts"), {
    KAFKA_BROKERS: kafkaBrokers.join(),
    S3_BUCKET: await freshBucket(),
    S3_ENDPOINT: s3Options.endpoint,
    AWS_REGION: s3Options.region,
    AWS_ACCESS_KEY_ID: s3Options.credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: s3Options.credentials.secretAccessKey,
    AWS_PROFILE: undefined,
    AWS_SESSION_TOKEN: undefined,
    DATABASE_URL: undefined,
  });
  onTestFinished(() => project.remove());

  await expectEveryFileToMatch(project, async () => {
    await project.text("archive");
    // With the cache gone too, the first week can come from S3 only.
    rmSync(project.file(".continuum/cache"), { recursive: true, force: true });
    await withKafkaAdmin(async (admin) => {
      for (const topic of feedNames) {
        const partitions = (await admin.fetchTopicOffsets(topic)).filter(({ low, high }) => low !== high);
        await admin.deleteTopicRecords({ topic, partitions });
        for (const { low, high } of await admin.fetchTopicOffsets(topic)) expect(low).toBe(high);
      }
    });
  });
}, 240_000);
