import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { Readable } from "node:stream";
import {
  DeleteObjectCommand,
  DeleteObjectsCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  type S3Client,
} from "@aws-sdk/client-s3";
import { assert } from "../../core/base/errors.ts";
import type { Store, StoredObject } from "../../core/ports/store.ts";
import { checkKey } from "../folder/store-key.ts";
import type { S3Options } from "./s3.ts";
import { createS3Client } from "./s3-client.ts";
import { type Attempt, nameOf, S3Requests, statusOf } from "./s3-requests.ts";
import { saveBody } from "./save-body.ts";

/** The protocol's limit for one request. */
const deleteKeysMax = 1000;
const singleDeletesMax = 16;
const chunkBytes = 256 * 1024;

export class S3Store implements Store {
  readonly label: string;
  readonly #bucket: string;
  readonly #prefix: string;
  readonly #client: S3Client;
  readonly #requests: S3Requests;
  #deletesInBulk = true;

  constructor({ bucket, prefix = "", ...config }: S3Options) {
    const folder = prefix.replace(/^\/+|\/+$/g, "");
    this.#bucket = bucket;
    // Without the slash, the listing of project "a" would include the objects of project "ab".
    this.#prefix = folder === "" ? "" : `${checkKey(folder)}/`;
    this.label = `the store at s3://${bucket}/${this.#prefix}`;
    this.#client = createS3Client(config);
    this.#requests = new S3Requests(this.label, config);
  }

  async put(key: string, file: string): Promise<void> {
    const object = this.#object(key);
    await this.#requests.run(async (attempt) => {
      const { size } = await stat(file);
      const source = createReadStream(file, { highWaterMark: chunkBytes });
      const body = Readable.from(watched(source, attempt), { objectMode: false });
      // The SDK doesn't listen for a body's errors, and would wait for the rest of it.
      const unreadable = new AbortController();
      for (const stream of [source, body]) stream.on("error", (error: Error) => unreadable.abort(error));
      const abortSignal = AbortSignal.any([attempt.abortSignal, unreadable.signal]);
      try {
        await this.#client.send(new PutObjectCommand({ ...object, Body: body, ContentLength: size }), { abortSignal });
      } catch (error) {
        throw unreadable.signal.reason ?? error;
      } finally {
        body.destroy();
        source.destroy();
      }
    });
  }

  async get(key: string, file: string, from = 0, to?: number): Promise<boolean> {
    const range = `bytes=${from}-${to === undefined ? "" : to - 1}`;
    const object = { ...this.#object(key), ...(range !== "bytes=0-" && { Range: range }) };
    return this.#requests.run(async (attempt) => {
      const { abortSignal } = attempt;
      try {
        const { Body, ContentLength } = await this.#client.send(new GetObjectCommand(object), { abortSignal });
        assert(Body instanceof Readable, "a download's body is a stream");
        await saveBody(Body, ContentLength, file, attempt);
        return true;
      } catch (error) {
        if (nameOf(error) === "NoSuchKey") return false;
        throw error;
      }
    });
  }

  async delete(keys: readonly string[]): Promise<void> {
    const objects = keys.map((key) => this.#object(key));
    for (let done = 0; done < objects.length; ) {
      const bulk = this.#deletesInBulk;
      const some = objects.slice(done, done + (bulk ? deleteKeysMax : singleDeletesMax));
      if (!bulk) await Promise.all(some.map((object) => this.#deleteOne(object)));
      else if (!(await this.#deleteMany(some))) continue;
      done += some.length;
    }
  }

  async *list(prefix: string): AsyncIterable<StoredObject> {
    let token: string | undefined;
    do {
      const input = { Bucket: this.#bucket, Prefix: this.#prefix + prefix, ContinuationToken: token };
      const page = await this.#requests.run(({ abortSignal }) =>
        this.#client.send(new ListObjectsV2Command(input), { abortSignal }),
      );
      for (const { Key, Size = 0 } of page.Contents ?? []) {
        // Consoles make an empty object to stand for a folder.
        if (Key !== undefined && !Key.endsWith("/")) yield { key: Key.slice(this.#prefix.length), bytes: Size };
      }
      token = page.NextContinuationToken;
    } while (token);
  }

  locate(key: string): string {
    return `s3://${this.#bucket}/${this.#object(key).Key}`;
  }

  async close(): Promise<void> {
    this.#requests.close();
    this.#client.destroy();
  }

  #object(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.#bucket, Key: this.#prefix + checkKey(key) };
  }

  async #deleteOne(object: { Bucket: string; Key: string }): Promise<void> {
    await this.#requests.run(async ({ abortSignal }) => {
      await this.#client.send(new DeleteObjectCommand(object), { abortSignal }).catch((error: unknown) => {
        if (nameOf(error) !== "NoSuchKey") throw error;
      });
    });
  }

  /** Gives false if the service refuses bulk deletes, as some do for the checksum that the SDK always adds. */
  #deleteMany(objects: readonly { Key: string }[]): Promise<boolean> {
    const input = { Bucket: this.#bucket, Delete: { Quiet: true, Objects: objects.map(({ Key }) => ({ Key })) } };
    return this.#requests.run(async ({ abortSignal }) => {
      try {
        const { Errors = [] } = await this.#client.send(new DeleteObjectsCommand(input), { abortSignal });
        // The request succeeds even when keys fail.
        const failed = Errors.find(({ Code }) => Code !== "NoSuchKey");
        if (failed === undefined) return true;
        throw Object.assign(new Error(`${failed.Key} was not deleted (${failed.Code})`), { name: failed.Code });
      } catch (error) {
        if (statusOf(error) !== 400 && statusOf(error) !== 501) throw error;
        this.#deletesInBulk = false;
        return false;
      }
    });
  }
}

async function* watched(chunks: AsyncIterable<Buffer>, attempt: Attempt): AsyncIterable<Buffer> {
  for await (const chunk of chunks) {
    attempt.progress();
    yield chunk;
  }
}
