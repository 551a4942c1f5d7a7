import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { inspect } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { type S3Options, s3 } from "../../../connectors/s3/s3.ts";
import type { Store } from "../../../core/ports/store.ts";
import { freshBucket, freshName, s3Options } from "../../services.ts";
import { scratchContexts } from "../scratch-context.ts";
import { listed, localFile, storeContract } from "../store-contract.ts";
import { type Fault, faultyProxy } from "./faulty-proxy.ts";

const context = scratchContexts()();
const { root } = context;
const bucket = await freshBucket();
const { endpoint, credentials } = s3Options;
const bytes = randomBytes(3_000_000);
const refusal = (status: number, code: string): Fault => ({ status, body: `<Error><Code>${code}</Code></Error>` });
const slowDown = refusal(503, "SlowDown");

async function connect(options: Partial<S3Options>): Promise<Store> {
  const store = await s3({ endpoint, credentials, bucket, prefix: freshName(), ...options }).connect(context);
  onTestFinished(() => store.close());
  return store;
}

async function behindProxy(options: Partial<S3Options> = {}) {
  const proxy = await faultyProxy(endpoint);
  const store = await connect({ endpoint: proxy.endpoint, requestHandler: { socketTimeout: 1000 }, ...options });
  await store.put("a", localFile(root, bytes));
  return { ...proxy, store };
}

storeContract("S3", () => s3({ endpoint, credentials, bucket, prefix: `${freshName()}/` }));

test("a prefix is a folder, so projects with like names don't see each other", async () => {
  const [short, long] = [await connect({ prefix: "app" }), await connect({ prefix: "apple" })];
  await long.put("a", localFile(root, "x"));
  expect(await listed(short)).toEqual([]);
  expect(long.locate("a")).toBe(`s3://${bucket}/apple/a`);
});

test("an upload outlasts 503s and silence, and carries no checksum that other services refuse", async () => {
  const { store, faults, requests } = await behindProxy();
  faults.push(slowDown, "silence", slowDown);
  await store.put("b", localFile(root, bytes));
  expect(faults).toEqual([]);
  expect(requests.flatMap(({ headers }) => Object.keys(headers)).join()).not.toMatch(/checksum|trailer/);
  const target = localFile(root);
  await store.get("b", target);
  expect(readFileSync(target).equals(bytes)).toBe(true);
});

test("downloads and listings outlast 503s, stalled bodies and cut bodies", async () => {
  const { store, faults } = await behindProxy();
  const target = localFile(root);
  faults.push(slowDown, "stall", "cut");
  expect(await store.get("a", target)).toBe(true);
  expect(readFileSync(target).equals(bytes)).toBe(true);
  faults.push(slowDown, "stall", "cut");
  expect(await listed(store)).toEqual([{ key: "a", bytes: bytes.length }]);
  expect(faults).toEqual([]);
});

test.each<Fault>([slowDown, "stall", "cut"])(
  "a fault that lasts is unavailable, and leaves no file: %j",
  async (fault) => {
    const { store, faults } = await behindProxy({ maxAttempts: 2 });
    const target = localFile(root);
    faults.push(fault, fault);
    await expect(store.get("a", target)).rejects.toMatchObject({ kind: "unavailable" });
    expect(existsSync(target)).toBe(false);
  },
);

test("a key that fails inside a successful bulk delete is retried or reported", async () => {
  const { store, faults } = await behindProxy();
  const failed = (code: string): Fault => ({
    status: 200,
    body: `<DeleteResult><Error><Key>a</Key><Code>${code}</Code></Error></DeleteResult>`,
  });
  faults.push(failed("AccessDenied"));
  await expect(store.delete(["a"])).rejects.toMatchObject({ kind: "invalid" });
  faults.push(failed("InternalError"));
  await store.delete(["a"]);
  expect(await listed(store)).toEqual([]);
});

test("where bulk deletes are refused, objects are deleted one by one", async () => {
  const { store, faults } = await behindProxy();
  faults.push(refusal(400, "MissingContentMD5"));
  await store.delete(["none", "a"]);
  expect(await listed(store)).toEqual([]);
});

test.each<[Partial<S3Options>, string]>([
  [{ bucket: "no-such-bucket" }, "no such bucket"],
  [{ credentials: { ...credentials, secretAccessKey: "hunter2" } }, "access was refused"],
  [{ credentials: { accessKeyId: "hunter2", secretAccessKey: "hunter2" } }, "access was refused"],
])("a wrong setting is one invalid line with no secret: %#", async (options, reason) => {
  const store = await connect(options);
  const file = localFile(root, bytes);
  const small = localFile(root, bytes.subarray(0, 1_000_000));
  const acts = [
    store.put("a", file),
    store.put("a", small),
    store.get("a", localFile(root)),
    store.delete(["a"]),
    listed(store),
  ];
  for (const error of await Promise.all(acts.map((act) => act.catch((thrown) => thrown)))) {
    expect(error).toMatchObject({ kind: "invalid", message: expect.stringMatching(`^.*${reason}.*$`) });
    expect(inspect(error, { depth: 10 })).not.toContain("hunter2");
  }
});
