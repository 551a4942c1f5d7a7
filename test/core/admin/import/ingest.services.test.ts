import { readdirSync, readFileSync } from "node:fs";
import { PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { expect, onTestFinished, test } from "vitest";
import { kafka, s3, stream, t } from "../../../../app/index.ts";
import { Folder } from "../../../app/cli/command.ts";
import { freshBucket, freshName, freshTopic, kafkaBrokers, s3Options } from "../../../services.ts";
import { byId, columnsOf, stored, storedRows, tableProject } from "./iceberg/tables.ts";
import { cleanCsv, cleanRows, orderColumns, project } from "./project.ts";

test("a lake under an s3:// prefix becomes the archive", async () => {
  const [lake, bucket, client] = [await freshBucket(), await freshBucket(), new S3Client(s3Options)];
  onTestFinished(() => client.destroy());
  const Body = readFileSync(new URL("../../../fixtures/ingest/int96.parquet", import.meta.url));
  for (const Key of ["orders/region=eu/0.parquet", "orders/_temporary/0.parquet", "orders-old/region=us/0.parquet"])
    await client.send(new PutObjectCommand({ Bucket: lake, Key, Body }));
  const { continuum, rows } = await project({
    streams: [stream("orders", { columns: { ...orderColumns, region: t.string() }, time: "placedAt" })],
    store: s3({ ...s3Options, bucket, prefix: "project" }),
  });
  await continuum.ingest("orders", `s3://${lake}/orders`, { archive: true });
  expect(await rows()).toEqual(cleanRows.map((row) => ({ ...row, region: "eu" })));
  await expect(continuum.ingest("orders", `s3://${lake}/none/`)).rejects.toThrow(/no files/);
  await expect(continuum.ingest("orders", `s3://${freshName()}/orders`)).rejects.toThrow(/bucket/);
});

test("a table with position deletes that was copied to S3 is read from the copy, and never from this machine", async () => {
  const [lake, bucket, client] = [await freshBucket(), await freshBucket(), new S3Client(s3Options)];
  onTestFinished(() => client.destroy());
  const name = "spark/deletes";
  const { load, plainRows } = await tableProject(columnsOf[name], {}, { store: s3({ ...s3Options, bucket }) });
  const upload = async (pattern: RegExp) => {
    for (const path of readdirSync(stored(name), { recursive: true }).filter((it) => pattern.test(it)))
      await client.send(
        new PutObjectCommand({ Bucket: lake, Key: path, Body: readFileSync(`${stored(name)}/${path}`) }),
      );
  };
  await upload(/^metadata\//);
  await expect(load(`s3://${lake}`)).rejects.toThrow(/parquet, which is missing, as are \d+ more/);
  await upload(/parquet$/);
  await load(`s3://${lake}`);
  expect(await plainRows()).toEqual(byId(storedRows[name]));

  const Body = readFileSync(`${stored(name)}/metadata/v6.metadata.json`);
  await client.send(new PutObjectCommand({ Bucket: lake, Key: "taken/out.metadata.json", Body }));
  await expect(load(`s3://${lake}/taken/out.metadata.json`)).rejects.toThrow(/is in S3, and lists the local file/);
});

test("what ingest sends to Kafka, init learns from the topic and runs", async () => {
  const topic = await freshTopic({ partitions: 2 });
  const folder = new Folder();
  onTestFinished(() => folder.remove());
  const init = `init --topic ${topic} --brokers ${kafkaBrokers}`;
  expect((await folder.run(init)).stderr).toContain("no messages");
  const { ingest } = await project({
    streams: [stream("orders", { topic, columns: orderColumns, time: "placedAt" })],
    log: kafka({ brokers: kafkaBrokers }),
  });
  await ingest(cleanCsv, { partition: 1 });
  await folder.text(init);
  await folder.text("run --once");
  const lines = (await folder.text(`query ${topic} --format jsonl`)).trim().split("\n");
  expect(lines.map((line) => JSON.parse(line))).toMatchObject(JSON.parse(JSON.stringify(cleanRows)));
});
