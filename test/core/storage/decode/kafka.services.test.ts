import { avro, kafka, protobuf, stream, t } from "continuum-pipeline";
import { expect, onTestFinished, test } from "vitest";
import { host, ports, user } from "../../../../infra/services/settings.ts";
import { Folder } from "../../../app/cli/command.ts";
import { freshBucket, freshName, freshTopic, kafkaBrokers, postgresUrl, s3Options } from "../../../services.ts";
import { testProject } from "../../project.ts";
import { fixture, frame, protobufRegistry } from "./protobuf-frames.ts";
import { events } from "./reading.ts";
import { record, testRegistry } from "./registry.ts";

test("Avro waits out a registry that is down, and 64 bits are the same from the log and the archive", async () => {
  const { url, register, state } = await testRegistry();
  const write = register(
    record({ n: "long", price: { type: "bytes", logicalType: "decimal", precision: 4, scale: 2 } }),
  );
  const topic = await freshTopic({ config: { "message.timestamp.type": "LogAppendTime" } });
  const columns = {
    n: t.bigint(),
    price: t.decimal(4, 2),
    key: t.string().fromKey(),
    via: t.string().fromHeader("via"),
  };
  const stream = events(columns, { topic, format: avro({ registry: { url } }) });
  const project = await testProject({ streams: [stream], log: kafka({ brokers: kafkaBrokers }) });
  project.clock.set(Date.now());
  const [began, value] = [Date.now(), write(Buffer.from("feffffffffffffffff01020a", "hex"))];
  await project.log.append(topic, [[{ value, key: register("string")("k"), headers: [["via", "web"]], loggedAt: 5 }]]);
  const counts = async () => (await project.app.status()).streams[0];
  state.down = true;
  await project.live(async () => {
    await expect.poll(() => project.warnings.join(), { timeout: 30_000 }).toContain("schema registry");
    expect(await counts()).toMatchObject({ accepted: 0, rejected: 0 });
    expect((await counts())?.unread).toBeGreaterThan(0);
    state.down = false;
    await expect.poll(counts, { timeout: 30_000 }).toMatchObject({ accepted: 1, rejected: 0 });
  });
  const fresh = await project.app.query("events");
  expect(fresh).toMatchObject([{ n: 9223372036854775807n, price: "0.10", key: "k", via: "web" }]);
  expect(Number(fresh[0]?.logged)).toBeGreaterThanOrEqual(began);
  await project.app.archive();
  await project.reopen({ loseCache: true });
  expect(await project.app.query("events")).toEqual(fresh);
});

test("Protobuf from a serializer and from append is read from Kafka, an empty message too", async () => {
  const { url } = await protobufRegistry();
  const topic = await freshTopic();
  const columns = { orderId: t.bigint(), status: t.string() };
  const format = protobuf({ registry: { url }, subject: "orders-value" });
  const framed = events(columns, { topic, format });
  // Another consumer of the topic, which knows only the file.
  const byFile = stream("by-file", {
    topic,
    format: protobuf({ file: fixture("shop/v1/order.proto"), message: "Order" }),
    columns: { ...columns, logged: t.timestamp().fromTimestamp() },
    time: "logged",
  });
  const project = await testProject({ streams: [framed, byFile], log: kafka({ brokers: kafkaBrokers }) });
  const now = Date.now();
  project.clock.set(now);
  await project.log.append(topic, [[{ ...frame("full"), loggedAt: now - 3 }]]);
  await project.app.append(framed, [{ orderId: 2n ** 63n - 1n, status: "PAID", logged: now - 2 }]);
  await project.app.append(byFile, [{ orderId: 0n, status: "NEW", logged: now - 1 }]);
  await project.run();
  const idsIn = async (name: string) => (await project.app.query(name)).map(({ orderId }) => orderId);
  expect(await idsIn("events")).toEqual([-(2n ** 63n), 2n ** 63n - 1n]);
  expect(await idsIn("by-file")).toEqual([-(2n ** 63n), 2n ** 63n - 1n, 0n]);
});

const secret = "s3cret-dummy";
const json = JSON.stringify;
const mistakes: [string, () => Promise<string>, RegExp][] = [
  [
    "a wrong Kafka password",
    async () => {
      const sasl = { mechanism: "plain", username: user, password: secret };
      return `log: kafka(${json({ brokers: [`${host}:${ports.kafkaSasl}`], sasl })})`;
    },
    /password|credentials/,
  ],
  ["an unknown topic", async () => `log: kafka(${json({ brokers: kafkaBrokers })})`, /topic/],
  ["a missing bucket", async () => `store: s3(${json({ ...s3Options, bucket: freshName() })})`, /bucket/],
  [
    "a wrong S3 key",
    async () => {
      const credentials = { ...s3Options.credentials, secretAccessKey: secret };
      return `store: s3(${json({ ...s3Options, credentials, bucket: await freshBucket() })})`;
    },
    /credentials|access/i,
  ],
  [
    // The test server takes any password, so the login fails on its user.
    "a wrong PostgreSQL login",
    async () => `catalog: postgres(${json(postgresUrl.replace(/\/\/.*@/, `//nobody:${secret}@`))})`,
    /password/,
  ],
];

test.for(mistakes.flatMap((mistake) => ["run --once", "run"].map((command) => [command, ...mistake] as const)))(
  "%s ends with one line for %s",
  { timeout: 60_000 },
  async ([command, , setting, cause]) => {
    const folder = new Folder({
      "continuum.config.ts": `import { defineConfig, kafka, postgres, s3, stream, t } from "continuum-pipeline";
        const events = stream("${freshName()}", { columns: { at: t.timestamp() }, time: "at" });
        export default defineConfig({ streams: [events], ${await setting()} });`,
    });
    onTestFinished(() => folder.remove());
    const { status, stdout, stderr } = await folder.run(command);
    const lines = stderr.split("\n").filter((line) => line && !line.includes("Running until"));
    expect(lines).toEqual([expect.stringMatching(cause)]);
    expect([1, 2]).toContain(status);
    expect(stdout + stderr).not.toContain(secret);
  },
);
