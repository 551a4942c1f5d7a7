import { randomBytes } from "node:crypto";
import { CreateBucketCommand, S3Client } from "@aws-sdk/client-s3";
import kafkajs, { type Admin, type Kafka } from "kafkajs";
import pg from "pg";
import { host, password, ports, user } from "../infra/services/settings.ts";

export const kafkaBrokers = [`${host}:${ports.kafka}`];

export const temporalAddress = `${host}:${ports.temporal}`;

export const s3Options = {
  endpoint: `http://${host}:${ports.s3}`,
  region: "us-east-1",
  forcePathStyle: true,
  credentials: { accessKeyId: user, secretAccessKey: password },
};

const databaseUrl = (name: string): string => `postgres://${user}:${password}@${host}:${ports.postgres}/${name}`;
export const postgresUrl = databaseUrl("postgres");

/** A name that no other test, in this run or an earlier one, has used. */
export function freshName(prefix = "test"): string {
  return `${prefix}-${randomBytes(6).toString("hex")}`;
}

export function kafkaClient(): Kafka {
  const retry = { initialRetryTime: 20, retries: 10 };
  return new kafkajs.Kafka({ brokers: kafkaBrokers, logLevel: kafkajs.logLevel.NOTHING, retry });
}

export async function withKafkaAdmin<Result>(use: (admin: Admin) => Promise<Result>): Promise<Result> {
  const admin = kafkaClient().admin();
  await admin.connect();
  try {
    return await use(admin);
  } finally {
    await admin.disconnect();
  }
}

export interface TopicOptions {
  readonly name?: string;
  readonly partitions?: number;
  readonly config?: Readonly<Record<string, string>>;
}

/** Keeps records forever unless `config` says otherwise: the broker deletes old-dated ones within a second. */
export async function freshTopic({ name = freshName(), partitions = 1, config }: TopicOptions = {}): Promise<string> {
  const configEntries = Object.entries({ "retention.ms": "-1", ...config }).map(([name, value]) => ({ name, value }));
  await withKafkaAdmin(async (admin) => {
    await admin.createTopics({
      topics: [{ topic: name, numPartitions: partitions, configEntries }],
      waitForLeaders: false,
    });
    // The broker opens the partitions a moment after the controller accepts them.
    for (let attempt = 1; ; attempt++) {
      try {
        return await admin.fetchTopicOffsets(name);
      } catch (error) {
        if (attempt === 200) throw error;
        await new Promise((resolve) => setTimeout(resolve, 25));
      }
    }
  });
  return name;
}

export async function freshBucket(): Promise<string> {
  const name = freshName();
  const client = new S3Client(s3Options);
  await client.send(new CreateBucketCommand({ Bucket: name })).finally(() => client.destroy());
  return name;
}

/** The environment that the flights' configs read, with a new bucket and none of the developer's own credentials. */
export async function kafkaAndS3Variables() {
  return {
    KAFKA_BROKERS: kafkaBrokers.join(),
    S3_BUCKET: await freshBucket(),
    S3_ENDPOINT: s3Options.endpoint,
    AWS_REGION: s3Options.region,
    AWS_ACCESS_KEY_ID: s3Options.credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: s3Options.credentials.secretAccessKey,
    AWS_PROFILE: undefined,
    AWS_SESSION_TOKEN: undefined,
  };
}

/** Gives the URL of a new, empty database. */
export async function freshDatabase(): Promise<string> {
  const name = freshName();
  const client = new pg.Client(postgresUrl);
  await client.connect();
  await client.query(`CREATE DATABASE ${pg.escapeIdentifier(name)}`).finally(() => client.end());
  return databaseUrl(name);
}
