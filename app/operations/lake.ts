import { readdir, stat } from "node:fs/promises";
import type { Lake } from "../../core/admin/import/iceberg/locations.ts";
import { invalid } from "../../core/base/errors.ts";
import type { Store } from "../../core/ports/store.ts";

export type BucketOf = (bucket: string) => Promise<Store>;

/** The bucket and key of an `s3://` address, or undefined for a local path. */
export async function inBucket(
  location: string,
  bucketOf: BucketOf,
): Promise<{ store: Store; key: string } | undefined> {
  const [, bucket, key = ""] = /^s3a?:\/\/([^/]+)\/?(.*)$/.exec(location) ?? [];
  return bucket ? { store: await bucketOf(bucket), key } : undefined;
}

export async function download(store: Store, key: string, path: string): Promise<string> {
  if (await store.get(key, path)) return path;
  throw invalid("It was deleted while its folder was being read.", "Try again.");
}

/** This machine's files, and the buckets that `bucketOf` reaches. */
export function lakeOf(bucketOf: BucketOf): Lake {
  return {
    async namesIn(folder) {
      const remote = await inBucket(folder, bucketOf);
      // What can't be listed is then taken for plain files, and their reader says what is wrong with the path.
      if (!remote) return readdir(folder).catch(() => []);
      const names: string[] = [];
      for await (const { key } of remote.store.list(`${remote.key}/`)) names.push(key.slice(remote.key.length + 1));
      return names.filter((name) => !name.includes("/"));
    },
    async hasFile(location) {
      const remote = await inBucket(location, bucketOf);
      if (!remote) return (await stat(location).catch(unlessAbsent))?.isFile() ?? false;
      for await (const { key } of remote.store.list(remote.key)) if (key === remote.key) return true;
      return false;
    },
    async fetch(location, spare) {
      const remote = await inBucket(location, bucketOf);
      return remote ? download(remote.store, remote.key, spare) : location;
    },
  };
}

function unlessAbsent(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT" && error.code !== "ENOTDIR") throw error;
  return undefined;
}
