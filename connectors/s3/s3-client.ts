import type { AgentOptions } from "node:http";
import { S3Client, type S3ClientConfig } from "@aws-sdk/client-s3";
import { sharedReads } from "./socket-buffers.ts";

const connectMsMax = 10_000;
const quietSetting = "AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED";
const ignore = (): void => {};

export function createS3Client(config: S3ClientConfig): S3Client {
  const { env } = process;
  const elsewhere = Boolean(config.endpoint ?? env.AWS_ENDPOINT_URL_S3 ?? env.AWS_ENDPOINT_URL);
  const defaults: S3ClientConfig = {
    // With no logger, the SDK prints a warning for each failed upload, even one that we then retry.
    logger: { debug: ignore, info: ignore, warn: ignore, error: ignore },
    ...(elsewhere && {
      region: env.AWS_REGION || "us-east-1",
      forcePathStyle: true,
      requestChecksumCalculation: "WHEN_REQUIRED",
      responseChecksumValidation: "WHEN_REQUIRED",
    }),
  };
  const given = Object.fromEntries(Object.entries(config).filter(([, value]) => value !== undefined));
  const handler = config.requestHandler ?? {};
  // TLS gives 16 KiB at a time whatever the buffer, so that agent would gain nothing.
  const httpAgent: AgentOptions = { onread: sharedReads };
  const usual = { connectionTimeout: connectMsMax, throwOnRequestTimeout: true, httpAgent };
  const requestHandler = "handle" in handler ? handler : { ...usual, ...handler };

  // The constructor warns that later SDKs will need a newer Node.js, but our version range stops short of those.
  const before = env[quietSetting];
  env[quietSetting] = before ?? "true";
  try {
    // The SDK can't retry a stream or a body that breaks off, so all retrying is ours.
    return new S3Client({ ...defaults, ...given, requestHandler, maxAttempts: 1 });
  } finally {
    if (before === undefined) delete env[quietSetting];
  }
}
