import { postgres, s3 } from "continuum-pipeline";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { freshDatabase, freshTopic, kafkaAndS3Variables, s3Options, temporalAddress } from "../../../services.ts";
import { Cluster, patiently } from "../../cluster/cluster.ts";
import { Deployment } from "../../deployment.ts";
import { findValue } from "../../find-value.ts";
import { ann, ordersBetween, street, withoutAnn } from "./shop.ts";

const configFor = (topic: string) => `
import { count, defineConfig, job, kafka, last, postgres, postgresSink, s3, stream, sum, t, temporal, tumbling } from "continuum-pipeline";
const { KAFKA_BROKERS, S3_BUCKET, S3_ENDPOINT, DATABASE_URL, TEMPORAL_ADDRESS } = process.env;
const orders = stream("orders", {
  columns: { n: t.int(), email: t.string(), address: t.string(), sku: t.string(), items: t.int(), at: t.timestamp() },
  time: "at", topic: "${topic}", archive: { segmentSize: "256KiB" },
});
const options = (table) => ({ shards: 2, freshness: [{ every: "0ms" }], sinks: [postgresSink({ url: DATABASE_URL, table })] });
const people = job("people", orders.window(tumbling("2h")).groupBy("email").aggregate((order) => ({ n: count(), address: last(order.address) })), options("people"));
const previous = job("previous", orders.process("previous", {
  key: "sku", columns: { n: t.int(), before: t.string() },
  onEvent({ n, email }, state, emit) { emit({ n, before: state.get("buyer") ?? "" }); state.set("buyer", email); },
}), options("previous"));
const totals = job("totals", people.results().groupBy("email").aggregate((row) => ({ n: sum(row.n) })), { ...options("totals"), shards: 1 });
export default defineConfig({
  jobs: [people, previous, totals], threads: 1,
  log: kafka({ brokers: KAFKA_BROKERS.split(",") }),
  store: s3({ bucket: S3_BUCKET, endpoint: S3_ENDPOINT, forcePathStyle: true }),
  catalog: postgres(DATABASE_URL),
  executor: temporal({ address: TEMPORAL_ADDRESS }),
});`;

test("in a fleet, an erasure leaves the value in no worker's folder, nor in the bucket, the catalog or a table", async () => {
  const cluster = new Cluster();
  const url = await freshDatabase();
  cluster.files = { "continuum.config.ts": configFor(await freshTopic({ partitions: 3 })) };
  cluster.env = { ...(await kafkaAndS3Variables()), DATABASE_URL: url, TEMPORAL_ADDRESS: temporalAddress };
  const commands = cluster.folder();
  const folders = [commands.path];
  const newFolder = cluster.folder.bind(cluster);
  cluster.folder = () => {
    const folder = newFolder();
    folders.push(folder.path);
    return folder;
  };
  const ingest = (from: number, to: number) => {
    commands.write("orders.json", JSON.stringify(ordersBetween(from, to)));
    return commands.text("ingest orders orders.json").then(() => commands.write("orders.json", ""));
  };
  const tables = new pg.Client(url);
  await tables.connect();
  onTestFinished(() => tables.end());
  const select = (query: string) =>
    tables.query({ text: query, rowMode: "array" }).then(
      ({ rows }) => rows.flat(),
      () => [],
    );
  const totals = () => select("SELECT n::int FROM totals ORDER BY email");
  const deployment = new Deployment();
  const store = await deployment.connect(s3({ ...s3Options, bucket: cluster.env.S3_BUCKET }));
  const catalog = await deployment.connect(postgres(url));

  await ingest(0, 30_000);
  await Promise.all([1, 2, 3].map(() => cluster.addWorker()));
  await patiently(totals).toEqual([10_000, 10_000, 10_000]);
  await ingest(30_000, 30_030);
  await commands.text("rerun people");
  await patiently(totals).toEqual([10_010, 10_010, 10_010]);
  await patiently(() => select("SELECT count(*)::int FROM previous")).toEqual([30_030]);
  const places = { folders, store, catalog };
  expect(await findValue(ann, places)).toEqual(
    expect.arrayContaining(
      ["cache/objects", "cache/state", "store: jobs", "catalog: answer"].map((part) => expect.stringContaining(part)),
    ),
  );

  const report = await commands.json(`erase orders --where email=${ann} --yes`);

  expect(report).toMatchObject({ records: 10_010, catalogScrubbed: true, pendingJobs: [], pendingProcesses: [] });
  expect([...(await findValue(ann, places)), ...(await findValue(street, places))]).toEqual([]);
  expect(await totals()).toEqual([10_010, 10_010]);
  expect(await select("SELECT DISTINCT email FROM people ORDER BY 1")).toEqual(["bob@example.com", "cy@example.com"]);

  await ingest(30_030, 30_060);
  await patiently(totals).toEqual([10_020, 10_020]);
  const buyers = new Map();
  const before = withoutAnn(ordersBetween(0, 30_060)).map(({ sku, email }) => {
    const last = buyers.get(sku) ?? "";
    buyers.set(sku, email);
    return last;
  });
  await patiently(() => select("SELECT before FROM previous ORDER BY n")).toEqual(before);
  expect(await findValue(ann, places)).toEqual([]);
  expect(
    cluster.workers.flatMap(({ lines }) => lines().filter(({ level }) => level === "error" || level >= 50)),
  ).toEqual([]);
});
