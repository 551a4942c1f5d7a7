import type { S3ClientConfig } from "@aws-sdk/client-s3";
import { invalid } from "../../core/base/errors.ts";
import type { Connector } from "../../core/ports/connector.ts";
import type { Store } from "../../core/ports/store.ts";

/**
 * Takes every option of `S3Client`. `maxAttempts` (5) counts the tries of each request, and
 * `requestHandler.socketTimeout` (30 s) is how long one may make no progress.
 */
export interface S3Options extends S3ClientConfig {
  readonly bucket: string;
  /** The folder of the bucket that holds this project's objects. */
  readonly prefix?: string;
}

const settings = new WeakMap<Store, S3Options>();

/** A store in S3, or in a service that speaks its protocol. Nothing is requested until an object is needed. */
export function s3(options: S3Options): Connector<"store", Store> {
  return {
    kind: "store",
    async connect() {
      if (typeof options.bucket !== "string" || options.bucket === "" || options.bucket.startsWith("s3://")) {
        throw invalid("s3() needs the name of a bucket.", `Give it alone, as in s3({ bucket: "events" }).`);
      }
      const { S3Store } = await import("./s3-store.ts");
      const store = new S3Store(options);
      settings.set(store, options);
      return store;
    },
  };
}

/** A whole bucket, reached as `like` is if that is in S3, and otherwise by the SDK's defaults. */
export async function storeAt(bucket: string, like: Store): Promise<Store> {
  const { S3Store } = await import("./s3-store.ts");
  return new S3Store({ ...settings.get(like), bucket, prefix: "" });
}
