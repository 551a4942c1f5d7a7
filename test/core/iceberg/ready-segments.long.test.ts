import { kafka, s3, stream, t } from "continuum-pipeline";
import { afterEach, expect, test, vi } from "vitest";
import { ReadySegment } from "../../../core/storage/source/spool/ready-segment.ts";
import { readWithDuckdb, readWithPyiceberg, readWithSpark } from "../../iceberg/readers.ts";
import { freshBucket, freshTopic, kafkaBrokers, s3Options } from "../../services.ts";
import { testProject } from "../project.ts";
import { hour } from "../readings.ts";
import { asQueried, queried } from "./queried.ts";

afterEach(() => vi.restoreAllMocks());

const columns = {
  id: t.bigint(),
  count: t.int().nullable(),
  large: t.int(),
  region: t.string(),
  text: t.string().nullable(),
  small: t.decimal(6, 2),
  amount: t.decimal(12, 2),
  wide: t.decimal(30, 4),
  weight: t.float(),
  paid: t.boolean(),
  note: t.json().nullable(),
  never: t.timestamp().nullable(),
  at: t.timestamp(),
};

const order = (n) => ({
  id: 2n ** 60n + BigInt(n),
  count: n % 7 === 0 ? null : (n % 100) - 50,
  large: (n % 2 ? -1 : 1) * n * 2 ** 30,
  region: ["north", "söder", "東"][n % 3],
  text: n % 5 === 0 ? null : `${n} ${"x".repeat(200)}`,
  small: `${(n % 2000) - 1000}.25`,
  amount: `${n - 20}.25`,
  wide: `${n % 2 ? "-" : ""}${n + 1}0000000000000000.5000`,
  weight: n / 8 - 100,
  paid: n % 2 === 0,
  note: n % 4 === 0 ? null : { n },
  never: null,
  at: hour(n / 3600),
});

test.each([
  ["pyiceberg", readWithPyiceberg],
  ["DuckDB", readWithDuckdb],
  ["Spark", readWithSpark],
])("%s reads a segment of several row groups that was made of a spool's own chunks", async (_, read) => {
  const archive = { segmentSize: "24MiB" };
  const orders = stream("orders", { topic: await freshTopic(), columns, time: "at", archive });
  const { app } = await testProject({
    streams: [orders],
    log: kafka({ brokers: kafkaBrokers }),
    store: s3({ ...s3Options, bucket: await freshBucket() }),
    iceberg: true,
  });
  const written = vi.spyOn(ReadySegment.prototype, "write");
  await app.append(
    orders,
    Array.from({ length: 24_000 }, (_, n) => order(n)),
  );
  await app.run({ once: true });
  expect(written).toHaveBeenCalledOnce();

  const { metadataLocation } = (await app.catalog("orders")).iceberg;
  const filter = `"at" >= '2024-03-01T05:00:00+00:00' AND region = 'north'`;
  const [all, some] = await read(s3Options, [{ metadataLocation }, { metadataLocation, filter }]);
  expect(asQueried("orders", all.rows)).toEqual(await queried(app, "orders"));
  const later = await queried(app, "orders", { from: hour(5) });
  expect(asQueried("orders", some.rows)).toEqual(later.filter(({ region }) => region === "north"));
});
