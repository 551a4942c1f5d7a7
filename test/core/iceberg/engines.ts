import { count, job, kafka, s3, stream, sum, t, table, tumbling } from "continuum-pipeline";
import { expect, onTestFinished } from "vitest";
import type { Answer, Read } from "../../iceberg/readers.ts";
import { freshBucket, freshTopic, kafkaBrokers, s3Options } from "../../services.ts";
import { SettableClock, testProject } from "../project.ts";
import { hour } from "../readings.ts";
import { asQueried, queried } from "./queried.ts";

const token = "a-dummy-token-for-reading-only";

const columns = {
  id: t.bigint(),
  region: t.string(),
  amount: t.decimal(12, 2),
  wide: t.decimal(30, 4),
  paid: t.boolean(),
  "Größe in cm": t.int(),
  note: t.json().nullable(),
  customer: t.struct({ name: t.string(), since: t.timestamp().nullable() }),
  items: t.list(t.struct({ sku: t.string(), units: t.int() })),
  at: t.timestamp(),
};

function order(n: number, hours: number) {
  return {
    id: 2n ** 60n + BigInt(n),
    region: ["north", "söder", "東"][n % 3],
    amount: `${n - 20}.25`,
    wide: `${n}0000000000000000000.5000`,
    paid: n % 2 === 0,
    "Größe in cm": n,
    note: n % 4 === 0 ? null : { n },
    customer: { name: `c${n}`, since: n % 2 ? hour(-n) : null },
    items: Array.from({ length: n % 3 }, (_, units) => ({ sku: `s${units}`, units })),
    at: hour(hours),
  };
}

/** With `isLater`, the stream has gained a float column, and the job counts only paid orders. */
function shop(topics: readonly string[], isLater: boolean) {
  const added = isLater ? { weight: t.float().nullable() } : {};
  const orders = stream("orders", {
    topic: topics[0],
    columns: { ...columns, ...added },
    time: "at",
    lateness: "0s",
    archive: { raw: false },
  });
  const prices = table("prices", {
    topic: topics[1],
    columns: { sku: t.string(), cents: t.int(), gone: t.boolean(), at: t.timestamp() },
    key: "sku",
    time: "at",
    deleted: (price) => price.gone,
  });
  const totals = (row) => ({ orders: count(), amount: sum(row.amount) });
  const counted = isLater ? orders.where((row) => row.paid) : orders;
  const jobs = [
    job("hourly", counted.groupBy("region").window(tumbling("1h")).aggregate(totals)),
    job("all-time", orders.groupBy("region").aggregate(totals)),
    job(
      "paid",
      orders.where((row) => row.paid),
    ),
    job(
      "none",
      orders.where((row) => row.region.eq("nowhere")),
    ),
  ];
  return { jobs, streams: [prices] };
}

const tables = ["streams.orders", "streams.prices", "jobs.hourly", "jobs.all-time", "jobs.paid", "jobs.none"];

/**
 * Takes a project on Kafka and S3 through a late correction, a compaction, an added column and a re-run, and has an engine
 * read each table as it was after each. It gives the engine's answer to a read of one hour.
 */
export async function expectEngineToEqualQuery<A extends Answer>(
  read: (s3: typeof s3Options, reads: readonly Read[]) => Promise<A[]>,
): Promise<{ ofOneHour: A; ofAll: A }> {
  const topics = [await freshTopic(), await freshTopic()];
  const project = await testProject({
    ...shop(topics, false),
    log: kafka({ brokers: kafkaBrokers }),
    store: s3({ ...s3Options, bucket: await freshBucket(), prefix: "lake" }),
    clock: new SettableClock(),
    iceberg: true,
    http: { tokens: { read: [token] } },
  });
  let { app } = project;
  const reads: Read[] = [];
  const expected: object[][] = [];
  const noteTables = async (address?: (name: string) => Read): Promise<void> => {
    await app.run({ once: true });
    for (const name of tables) {
      const source = name.split(".")[1];
      const { metadataLocation } = (await app.catalog(source)).iceberg;
      reads.push(address?.(name) ?? { metadataLocation });
      expected.push(await queried(app, source));
    }
  };
  const price = (n: number, hours: number, gone = false) => ({ sku: `s${n}`, cents: hours, gone, at: hour(hours) });
  const ordersOfHour = (h: number) => Array.from({ length: 6 }, (_, n) => order(6 * h + n, h + n / 6));

  await app.append("orders", [0, 1, 2].flatMap(ordersOfHour));
  await app.append(
    "prices",
    Array.from({ length: 20 }, (_, n) => price(n, 1)),
  );
  await app.run({ once: true });
  const before = { snapshotId: (await app.catalog("hourly")).iceberg.snapshotId, rows: await queried(app, "hourly") };

  await app.append("orders", [order(100, 0.5)]);
  await app.append("prices", [price(1, 2), price(2, 2, true), price(3, 0)]);
  await noteTables();

  for (let h = 3; h < 10; h++) {
    await app.append("orders", ordersOfHour(h));
    await app.run({ once: true });
  }
  expect((await app.catalog("orders", { files: true })).files.length).toBeLessThan(8);
  await noteTables();

  app = await project.another(shop(topics, true));
  await app.append("orders", [{ ...order(200, 20), weight: 0.1 }]);
  await app.rerun("hourly");
  const server = await app.serve({ port: 0 });
  onTestFinished(() => server.close());
  const inCatalog = (name: string): Read => {
    const [namespace, table] = name.split(".");
    return { rest: { uri: `${server.url}/iceberg`, token }, namespace, table };
  };
  await noteTables(inCatalog);
  reads.push({ ...inCatalog("jobs.hourly"), snapshotId: before.snapshotId });
  expected.push(before.rows);
  reads.push({ ...inCatalog("streams.orders"), filter: `"at" >= '2024-03-01T20:00:00+00:00'` });
  expected.push(await queried(app, "orders", { from: hour(20) }));

  const answers = await read(s3Options, reads);
  for (const [at, { rows }] of answers.entries())
    expect(asQueried("orders", rows), JSON.stringify(reads[at])).toEqual(expected[at]);
  return { ofOneHour: answers.at(-1), ofAll: answers[2 * tables.length] };
}
