import { once, setMaxListeners } from "node:events";
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { embeddedLog } from "../../../connectors/embedded-log/embedded-log.ts";
import { SqliteFile } from "../../../connectors/sqlite/sqlite-file.ts";
import type { ConnectContext } from "../../../core/ports/connector.ts";
import type { Log, Message } from "../../../core/ports/log.ts";
import { childScript } from "../child-script.ts";
import { readTopic, stateOf } from "../collected-records.ts";
import { logContract } from "../log-contract.ts";
import { scratchContexts } from "../scratch-context.ts";
import { runSql } from "../sqlite/run-sql.ts";

const newContext = scratchContexts();
const appender = new URL("append-forever.ts", import.meta.url);
const folderOf = (context: ConnectContext): string => join(context.directory, "log");
const diskBytes = (context: ConnectContext): number =>
  readdirSync(folderOf(context)).reduce((sum, name) => sum + statSync(join(folderOf(context), name)).size, 0);
const kilobytes = (count: number): Message[] =>
  Array.from({ length: count }, (_, index) => ({ value: String(index).padEnd(1000) }));

async function connect(context: ConnectContext): Promise<Log> {
  const log = await embeddedLog().connect(context);
  onTestFinished(() => log.close());
  return log;
}

logContract("embedded", async () => {
  const context = newContext();
  const log = await embeddedLog().connect(context);
  const createTopic = async (topic: string, partitions: number): Promise<void> => {
    const other = await embeddedLog({ partitions }).connect(context);
    await other.append(topic, []);
    await other.close();
  };
  return {
    log,
    createTopic,
    dropBefore: async (topic, partition, before) => log.trim?.(topic, partition, before),
    async recreateTopic(topic, partitions) {
      rmSync(folderOf(context), { recursive: true });
      await createTopic(topic, partitions);
    },
  };
});

test("a large append that waits for input holds up no other connection", async () => {
  const context = newContext();
  const [log, other] = await Promise.all([connect(context), connect(context)]);
  async function* batches(): AsyncIterable<Message[]> {
    yield kilobytes(5000);
    await other.append("t", [kilobytes(3000)]);
    await other.trim?.("t", 0, 2999);
    expect((await readTopic(other, "t")).flat()).toHaveLength(1);
    yield [{ value: Buffer.alloc(20_000_000, "7 ") }, { value: "8" }];
  }
  await log.append("t", batches());
  const records = (await readTopic(other, "t")).flat();
  const numbers = [2999, ...Array(5000).keys(), 7, 8];
  expect(records.map(({ offset, value }) => [offset, Number.parseInt(String(value), 10)])).toEqual(
    numbers.map((number, index) => [2999 + index, number]),
  );
});

test("a killed append leaves no record, and its space is given back", async () => {
  const context = newContext();
  const { child, exited } = childScript(appender, context.directory, "hang");
  await once(child, "message");
  child.kill("SIGKILL");
  await exited;
  const log = await connect(context);
  expect((await readTopic(log, "t")).flat()).toEqual([]);
  expect(diskBytes(context)).toBeGreaterThan(4_000_000);
  await log.trim?.("t", 0, 0);
  expect(diskBytes(context)).toBeLessThan(500_000);
});

test("other processes' appends wake a reader, and are whole whenever they are killed", async () => {
  const context = newContext();
  const log = await connect(context);
  const writers = [0, 1, 2].map(() => childScript(appender, context.directory));
  await log.wait("t", new Map(), 3_600_000, new AbortController().signal);
  for (const { child, exited } of writers) {
    await setTimeout(70);
    expect((await stateOf(log, "t")).partitions.reduce((sum, { end }) => sum + end, 0) % 5000).toBe(0);
    child.kill("SIGKILL");
    expect(await exited).toBe("SIGKILL");
  }
  const copies = new Map<string, number>();
  for (const { key } of (await readTopic(log, "t")).flat()) copies.set(`${key}`, (copies.get(`${key}`) ?? 0) + 1);
  expect([copies.size, new Set(copies.values()).size]).toEqual([5000, 1]);
});

test("trimming gives disk space back, and offsets go on from the end", async () => {
  const context = newContext();
  const log = await connect(context);
  await log.append("t", [kilobytes(12_000)]);
  await log.trim?.("t", 0, 99_999);
  await log.trim?.("t", 0, 5);
  expect(diskBytes(context)).toBeLessThan(500_000);
  await log.append("t", [kilobytes(1)]);
  expect((await readTopic(log, "t")).flat()).toMatchObject([{ offset: 12_000 }]);
});

test("a record's time comes from the project's clock", async () => {
  const context = newContext();
  const log = await connect({ ...context, clock: { ...context.clock, now: () => 42 } });
  await log.append("t", [kilobytes(1)]);
  expect((await readTopic(log, "t")).flat()).toMatchObject([{ loggedAt: 42 }]);
});

test("a changed byte is damage, and a newer format is refused", async () => {
  const context = newContext();
  const path = join(folderOf(context), "log.sqlite");
  const log = await connect(context);
  await log.append("t", [[{ value: "precious" }]]);
  await log.close();
  writeFileSync(path, readFileSync(path, "latin1").replaceAll("precious", "precioux"), "latin1");
  await expect(readTopic(await connect(context), "t")).rejects.toMatchObject({ kind: "damaged" });
  runSql(path, "PRAGMA user_version = 2");
  await expect(connect(context)).rejects.toMatchObject({ kind: "invalid", remedy: "Upgrade Continuum." });
});

test("topics whose names differ only after a NUL are different topics", async () => {
  const log = await connect(newContext());
  await log.append("t\0a", [[{ value: "1" }]]);
  expect(await log.describe("t\0a")).toBeDefined();
  expect([await log.describe("t\0b"), await log.describe("t")]).toEqual([undefined, undefined]);
});

test("many waiters share one look at the log, and an append wakes only its own topic's", async () => {
  const context = newContext();
  const [log, other] = await Promise.all([connect(context), connect(context)]);
  const topics = ["t\0\ud800", ...Array.from({ length: 200 }, (_, at) => `t${at}`)];
  const { signal } = new AbortController();
  setMaxListeners(0, signal);
  const woken: string[] = [];
  for (const topic of topics) void log.wait(topic, new Map(), Infinity, signal).then(() => woken.push(topic));
  await setTimeout(50);
  const statements = vi.spyOn(SqliteFile.prototype, "sql");
  onTestFinished(() => statements.mockRestore());
  await setTimeout(300);
  await other.append("t\0\ud800", [kilobytes(1)]);
  await expect.poll(() => woken, { timeout: 20_000 }).toEqual(["t\0\ud800"]);
  await log.append("t7", [kilobytes(1)]);
  await expect.poll(() => woken, { timeout: 20_000 }).toEqual(["t\0\ud800", "t7"]);
  expect(statements.mock.calls.length).toBeLessThan(topics.length);
  await log.close();
  await expect.poll(() => woken.length).toBe(topics.length);
});

test("a waiter wakes when the log is deleted and made again, and then hears the new one", async () => {
  const context = newContext();
  const log = await connect(context);
  const wait = () => log.wait("t", new Map(), Infinity, new AbortController().signal);
  const first = wait();
  await setTimeout(20);
  rmSync(folderOf(context), { recursive: true });
  await first;
  const second = wait();
  await (await connect(context)).append("t", [kilobytes(1)]);
  await expect(second).resolves.toBeUndefined();
});
