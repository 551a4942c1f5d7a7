import { createHook } from "node:async_hooks";
import { setImmediate, setTimeout } from "node:timers/promises";
import { beforeAll, expect, test } from "vitest";
import type { RecordWriter } from "../../../core/ports/log.ts";
import { freshName, freshTopic } from "../../services.ts";
import { CollectedRecords } from "../collected-records.ts";
import { connectLog, javaClient, testLog, watchedSockets, wholeRange } from "./broker.ts";

const count = 24_000;
const filler = () => Array.from({ length: count }, () => ({ value: Buffer.alloc(1000) }));
const allOffsets = [...Array(count).keys()];
const never = new AbortController().signal;

function offsetWriter(onRecord?: (offset: number) => void): RecordWriter & { offsets: number[] } {
  const offsets: number[] = [];
  return {
    offsets,
    full: false,
    add(offset) {
      offsets.push(offset);
      onRecord?.(offset);
    },
  };
}

let request: Awaited<ReturnType<typeof wholeRange>>;
beforeAll(async () => {
  const [log, topic] = await Promise.all([connectLog(), freshTopic()]);
  await log.append(topic, [filler()]);
  request = await wholeRange(log, topic);
  await log.close();
});

test("a small range downloads little beyond its own batch", async () => {
  const { sockets, socketFactory } = watchedSockets();
  const into = offsetWriter();
  await (await testLog({ socketFactory })).read({ ...request, from: 10, to: 12 }, into);
  expect(into.offsets).toEqual([10, 11]);
  expect(sockets.reduce((bytes, socket) => bytes + socket.bytesRead, 0)).toBeLessThan(600_000);
});

test("a read doesn't queue behind a stalled read or a wait", async () => {
  const { sockets, socketFactory } = watchedSockets();
  const log = await testLog({ socketFactory, enforceRequestTimeout: false });
  await log.describe(request.topic);
  for (const socket of sockets) socket.pause();
  const backlog = offsetWriter();
  const stalled = log.read(request, backlog);
  // The read takes the one connection, which is paused, before anything else can.
  await setImmediate();
  const waiting = log.wait(request.topic, new Map([[0, request.to]]), 500, never);
  const head = offsetWriter();
  await log.read({ ...request, from: count - 1 }, head);
  expect([head.offsets, backlog.offsets]).toEqual([[count - 1], []]);
  for (const socket of sockets) socket.resume();
  await Promise.all([stalled, waiting]);
  expect(backlog.offsets).toEqual(allOffsets);
});

test("a read whose connections are cut, or go silent, gives each record once", async () => {
  const { sockets, socketFactory } = watchedSockets();
  const log = await testLog({ socketFactory, requestTimeout: 1000 });
  const into = offsetWriter((offset) => {
    if (offset === 0 || offset === 15_000) for (const socket of sockets) socket.destroy();
    if (offset === 8000) for (const socket of sockets) socket.pause();
  });
  expect(await log.read(request, into)).toEqual({ next: request.to, gone: false });
  expect(into.offsets).toEqual(allOffsets);
});

test("an append whose acknowledgement is lost stores each record once", async () => {
  let cuts = 0;
  const { socketFactory } = watchedSockets((socket) => {
    const emit = socket.emit.bind(socket);
    socket.emit = (event: string, ...args: unknown[]) => {
      if (event !== "data" || socket.bytesWritten < 2_000_000 || cuts === 3) return emit(event, ...args);
      cuts++;
      socket.destroy();
      return true;
    };
  });
  const [log, topic] = await Promise.all([testLog({ socketFactory }), freshTopic()]);
  await log.append(topic, [filler()]);
  const into = offsetWriter();
  await log.read(await wholeRange(log, topic), into);
  expect(cuts).toBe(3);
  expect(into.offsets).toEqual(allOffsets);
});

test("a signal stops a read", async () => {
  const controller = new AbortController();
  const into = offsetWriter(() => controller.abort());
  const log = await testLog();
  await expect(log.read({ ...request, signal: controller.signal }, into)).rejects.toMatchObject({
    kind: "unavailable",
  });
  expect(into.offsets.length).toBeLessThan(count);
  expect(await wholeRange(log, request.topic)).toEqual(request);
});

test("under a quota, reads and appends pause and then finish", async () => {
  const clientId = freshName();
  // A broker measures over ten seconds at least, so this allows 20 MB before it throttles.
  await javaClient("limit", clientId, "2000000");
  let throttled = 0;
  const { socketFactory } = watchedSockets((socket) =>
    socket.on("data", (chunk: Buffer) => {
      // A whole reply to a fetch, which has no batches, and a throttle time after its flexible header.
      const empty = chunk.length < 100 && chunk.length > 13 && chunk.readInt32BE(0) === chunk.length - 4;
      if (empty && socket.bytesRead > 1e7 && chunk.readInt32BE(9) > 0) throttled++;
    }),
  );
  const [reader, writer, topic] = await Promise.all([
    testLog({ clientId, socketFactory }),
    testLog({ clientId }),
    freshTopic(),
  ]);
  const into = offsetWriter();
  await Promise.all([reader.read(request, into), writer.append(topic, [filler()])]);
  expect(throttled).toBeGreaterThan(0);
  expect(into.offsets).toEqual(allOffsets);
  expect(await wholeRange(writer, topic)).toMatchObject({ to: count + 1 });
});

test("an idle log sets no timer, and a closed one leaves no timer or socket", async () => {
  const timers = new Map<number, string>();
  const hook = createHook({
    init(id, type) {
      const stack = type === "Timeout" ? (new Error().stack ?? "") : "";
      if (/kafkajs|(?<!test)\/connectors\/kafka/.test(stack)) timers.set(id, stack);
    },
    destroy: (id) => void timers.delete(id),
  }).enable();
  try {
    const { sockets, socketFactory } = watchedSockets();
    const log = await testLog({ socketFactory });
    await log.describe(request.topic);
    await setTimeout(50);
    expect([...timers.values()]).toEqual([]);

    const waiting = log.wait(request.topic, new Map([[0, request.to]]), Infinity, never);
    await log.read(request, new CollectedRecords(1));
    expect(timers.size).toBeGreaterThan(0);
    const failures = Promise.all([1, 2, 3].map(() => expect(log.describe(request.topic)).rejects.toThrow("closed")));
    await log.close();
    await Promise.all([waiting, failures, setTimeout(50)]);
    expect([...timers.values()]).toEqual([]);
    expect(sockets.filter((socket) => !socket.destroyed)).toEqual([]);
  } finally {
    hook.disable();
  }
});
