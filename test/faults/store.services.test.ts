import { DeleteObjectCommand, GetObjectCommand, PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { expect, onTestFinished, test } from "vitest";
import { faultyProxy } from "../connectors/s3/faulty-proxy.ts";
import { s3Options } from "../services.ts";
import { Billing } from "./billing.ts";
import { patiently } from "./billing-process.ts";

const timeout = 300_000;

test("a run outlives S3 being down, answering 503, and stalling in a body, and says so", { timeout }, async () => {
  const proxy = await faultyProxy(s3Options.endpoint);
  const store = { endpoint: proxy.endpoint, maxAttempts: 1, requestHandler: { socketTimeout: 1000 } };
  // With no room in the cache, whatever reads a segment downloads it.
  const billing = await Billing.start({ store, cache: 1 });
  const run = billing.prepare().go();
  await billing.progresses();

  await proxy.whileDown(() => run.says(/Waiting .* before archiving "charges" again.*ECONNREFUSED/));
  await run.says(/Back to archiving "charges"/);
  const slowDown = { status: 503, body: "<Error><Code>SlowDown</Code></Error>" };
  for (const [fault, reason] of [
    [slowDown, /Waiting .*it answered 503/],
    ["stall", /Waiting .*nothing moved for 1000 ms/],
  ]) {
    proxy.faults.push(...Array(1000).fill(fault));
    await run.says(reason);
    proxy.faults.length = 0;
    await billing.progresses();
  }
  await billing.check();
  await run.kill();
});

test("a corrupt or missing segment is never read, is named, and is archived again", { timeout }, async () => {
  const billing = await Billing.start({ cache: 1 });
  const app = await billing.open();
  const segments = async () => (await app.catalog("charges", { files: true })).files;
  const first = billing.prepare().go();
  await patiently(async () => (await segments()).length).toBeGreaterThanOrEqual(2);
  // Stopped, so that compaction replaces neither segment before it has been seen to be damaged.
  await first.kill();

  const client = new S3Client(s3Options);
  onTestFinished(() => client.destroy());
  const { bucket } = billing.settings.store;
  const object = (path) => ({ Bucket: bucket, Key: path.slice(`s3://${bucket}/`.length) });
  const [corrupt, missing] = await segments();
  const bytes = await (await client.send(new GetObjectCommand(object(corrupt.path)))).Body.transformToByteArray();
  bytes[40] ^= 1;
  await client.send(new PutObjectCommand({ ...object(corrupt.path), Body: bytes }));
  for (const path of [missing.path, missing.rawPath]) await client.send(new DeleteObjectCommand(object(path)));

  await expect(app.query("charges")).rejects.toMatchObject({ kind: "damaged" });
  const problems = (await app.verify()).faults.map(({ problem }) => problem).join(" ");
  expect(problems).toContain(`${corrupt.path} doesn't match the hash`);
  expect(problems).toContain(`${missing.path} is missing`);

  const second = billing.prepare().go();
  await second.says(/was damaged\. Its offsets were archived again from the log/);
  await patiently(async () => (await app.verify()).faults).toEqual([]);
  await billing.check();
  await second.kill();
});
