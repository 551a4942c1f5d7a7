import { defineConfig, kafka, postgres, s3 } from "continuum-pipeline";
import { jobs } from "./jobs.ts";

// The region and credentials come from the usual AWS_* variables. S3_ENDPOINT is for a service such as MinIO.
const { KAFKA_BROKERS, S3_BUCKET, S3_ENDPOINT, DATABASE_URL } = process.env;
if (!KAFKA_BROKERS || !S3_BUCKET) throw new Error("Set KAFKA_BROKERS (host:port, comma-separated) and S3_BUCKET.");

export default defineConfig({
  jobs,
  log: kafka({ brokers: KAFKA_BROKERS.split(",") }),
  store: s3({ bucket: S3_BUCKET, prefix: "flights/", endpoint: S3_ENDPOINT, forcePathStyle: Boolean(S3_ENDPOINT) }),
  catalog: DATABASE_URL ? postgres(DATABASE_URL) : undefined,
});
