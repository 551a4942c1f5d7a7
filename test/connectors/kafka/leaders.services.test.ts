import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import kafkajs from "kafkajs";
import { expect, onTestFinished, test } from "vitest";
import { run } from "../../../infra/services/programs.ts";
import { host, paths } from "../../../infra/services/settings.ts";
import { CollectedRecords } from "../collected-records.ts";
import { eventually, testLog, valuesIn, wholeRange } from "./broker.ts";

async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, host));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

/** Two brokers of the test's own, since it stops one. The first is also the controller. */
async function startCluster(): Promise<{ brokers: string[]; second: ChildProcess }> {
  const folder = await mkdtemp(join(tmpdir(), "continuum-kafka-"));
  const [controller, ...ports] = await freePorts(3);
  const children: ChildProcess[] = [];
  onTestFinished(async () => {
    await Promise.all(children.filter((child) => child.kill("SIGKILL")).map((child) => once(child, "exit")));
    await rm(folder, { recursive: true });
  });
  const java = ["-Xmx300m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", join(paths.kafkaJars, "*")];
  const start = async (port: number, node: number): Promise<void> => {
    const config = join(folder, `${node}.properties`);
    await mkdir(join(folder, String(node)));
    const lines = [
      `node.id=${node}`,
      `process.roles=broker${node === 0 ? ",controller" : ""}`,
      `listeners=PLAINTEXT://${host}:${port}${node === 0 ? `,CONTROLLER://${host}:${controller}` : ""}`,
      `controller.quorum.voters=0@${host}:${controller}`,
      "controller.listener.names=CONTROLLER",
      `log.dirs=${join(folder, String(node))}`,
      "log.cleaner.dedupe.buffer.size=2000000",
      "broker.heartbeat.interval.ms=300",
      "transaction.state.log.num.partitions=4",
      "transaction.state.log.replication.factor=2",
      "transaction.state.log.min.isr=1",
    ];
    await writeFile(config, lines.join("\n"));
    await run({
      command: "java",
      args: [...java, "kafka.tools.StorageTool", "format", "-t", "Y29udGludXVtLWxlYWRlcg", "-c", config],
    });
    children[node] = spawn("java", [...java, "kafka.Kafka", config], { stdio: "ignore" });
  };
  await Promise.all(ports.map(start));
  return { brokers: ports.map((port) => `${host}:${port}`), second: children[1] as ChildProcess };
}

test("when a broker leaves, reads and appends follow the new leader, and a partition with none is unreachable", async () => {
  const { brokers, second } = await startCluster();
  const open = () => testLog({ brokers: brokers.toReversed() });
  const [reader, writer, watcher] = await Promise.all([open(), open(), open()]);
  await eventually(() => watcher.describe("none").then(() => "up", String)).toBe("up");
  const admin = new kafkajs.Kafka({ brokers, logLevel: kafkajs.logLevel.NOTHING }).admin();
  await admin.connect();
  await eventually(async () => (await admin.describeCluster()).brokers).toHaveLength(2);
  const placed = (topic: string, ...replicas: number[][]) => ({
    topic,
    replicaAssignment: replicas.map((replicas, partition) => ({ partition, replicas })),
  });
  await admin.createTopics({ topics: [placed("copied", [1, 0]), placed("split", [0], [1])], waitForLeaders: false });
  await admin.disconnect();
  await eventually(async () => (await watcher.describe("split"))?.partitions).toMatchObject([{ end: 0 }, { end: 0 }]);

  await writer.append("split", [[0, 1].map((partition) => ({ partition, value: `p${partition}` }))]);
  expect(await valuesIn(watcher, "split")).toEqual(["p0", "p1"]);
  await writer.append("copied", [[{ value: "before" }]]);
  await eventually(() => valuesIn(reader, "copied")).toEqual(["before"]);
  const [copied, split] = [await wholeRange(reader, "copied"), await wholeRange(watcher, "split")];

  const large = ["a", "b"].map((letter) => letter.repeat(400_000));
  async function* acrossTheChange() {
    yield large.map((value) => ({ value }));
    await eventually(async () => (await watcher.describe("copied"))?.partitions).toMatchObject([{ end: 3 }]);
    second.kill();
    await once(second, "exit");
    yield [{ value: "after" }];
  }
  await writer.append("copied", acrossTheChange());

  const into = new CollectedRecords();
  expect(await reader.read(copied, into)).toEqual({ next: copied.to, gone: false });
  expect(into.records.map(({ value }) => String(value))).toEqual(["before"]);
  expect(await valuesIn(reader, "copied")).toEqual(["before", ...large, "after"]);
  expect((await watcher.describe("split"))?.partitions).toEqual([
    { partition: 0, start: 0, stable: 2, end: 2 },
    { partition: 1, unreachable: expect.stringContaining("no working leader") },
  ]);
  const impatient = await testLog({ brokers, retry: { retries: 2 } });
  await expect(impatient.read({ ...split, partition: 1 }, into)).rejects.toMatchObject({ kind: "unavailable" });
});
