import { rmSync } from "node:fs";
import { join } from "node:path";
import { DeleteBucketCommand, DeleteObjectCommand, paginateListObjectsV2, S3Client } from "@aws-sdk/client-s3";
import { s3 } from "../../app/index.ts";
import { freshBucket, s3Options } from "../services.ts";
import { seededProject } from "./archived-workload.ts";
import { bareDuckDb } from "./bench-project.ts";
import { report } from "./report.ts";
import { inTurns, millions, seconds } from "./timing.ts";
import { expectedOf } from "./workload.ts";

/** A re-run that has to download every segment from S3, against one that finds them all in the cache. */
export async function coldRerun({ scale, runs }) {
  const records = Math.ceil(50e6 * scale);
  const duck = await bareDuckDb();
  const expected = await expectedOf(duck, records);
  const bucket = await freshBucket();
  const { continuum, runtime, jobs, remove } = await seededProject(records, { store: s3({ ...s3Options, bucket }) });
  for (const job of jobs) {
    const warmSide = async () => {
      const time = await seconds(() => continuum.rerun(job));
      await duck.check(continuum, job, expected[job.name]);
      return time;
    };
    const coldSide = () => {
      // Not forced: if the cache moves, this must fail rather than time a warm one.
      rmSync(join(runtime.directory, "cache", "objects"), { recursive: true });
      return warmSide();
    };
    await warmSide();
    const [cold, warm] = await inTurns(runs, [coldSide, warmSide], 0);
    const title = `B6. Re-run of ${job.name} over ${millions(records)} orders in S3, cold cache to warm`;
    report(title, ["cold", cold], ["warm", warm], 1.5);
  }
  await remove();
  await deleteBucket(bucket);
  duck.close();
}

async function deleteBucket(Bucket) {
  const client = new S3Client(s3Options);
  for await (const { Contents = [] } of paginateListObjectsV2({ client }, { Bucket })) {
    for (const { Key } of Contents) await client.send(new DeleteObjectCommand({ Bucket, Key }));
  }
  await client.send(new DeleteBucketCommand({ Bucket }));
  client.destroy();
}
