import { rmSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { feedNames } from "../../jobs/flights/feeds.ts";
import { Folder } from "../app/cli/command.ts";
import { deleteTopic } from "../connectors/kafka/broker.ts";
import { freshTopic, kafkaAndS3Variables, withKafkaAdmin } from "../services.ts";
import { expectEveryFileToMatch, flightsFiles } from "./flights-expected.ts";

test("every expected file matches on Kafka and S3, after Kafka's old records are deleted", async () => {
  for (const name of feedNames) {
    await freshTopic({ name, partitions: 3 });
    onTestFinished(() => deleteTopic(name));
  }
  const project = new Folder(flightsFiles("kafka-s3.config.ts"), {
    ...(await kafkaAndS3Variables()),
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
