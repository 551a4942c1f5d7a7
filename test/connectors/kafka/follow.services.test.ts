import type { Socket } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { kafkaLimits } from "../../../connectors/kafka/limits.ts";
import type { Log } from "../../../core/ports/log.ts";
import { freshName, kafkaClient, withKafkaAdmin } from "../../services.ts";
import { follow } from "../following.ts";
import {
  apiKeys,
  dropBefore,
  eventually,
  recreateTopic,
  temporaryTopics,
  testLog,
  watchedRequests,
  watchedSockets,
  withoutFetchById,
} from "./broker.ts";

const say = (log: Log, topic: string, value: string, partition = 0) => log.append(topic, [[{ value, partition }]]);

function closedGate(): { gate: Promise<void>; open(): void } {
  let open = (): void => {};
  const gate = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { gate, open };
}

/** Where the fields of a Fetch v13 request are, after the header with the default client id. */
const fetchField = { holdMs: 28, sessionId: 41, sessionEpoch: 45 } as const;

/** Has the broker hold the first idle fetch for longer than a test is patient, and keeps that fetch's socket. */
function holdingOneFetch() {
  const held: Socket[] = [];
  const watched = watchedRequests((key, request, socket) => {
    if (key !== apiKeys.fetch || held.length > 0) return;
    if (request.readInt32BE(fetchField.holdMs) <= kafkaLimits.followHoldMsMin) return;
    request.writeInt32BE(60_000, fetchField.holdMs);
    held.push(socket);
  });
  return { ...watched, held };
}

async function openTransaction() {
  const producer = kafkaClient().producer({ transactionalId: freshName(), idempotent: true, maxInFlightRequests: 1 });
  await producer.connect();
  onTestFinished(() => producer.disconnect());
  return producer.transaction();
}

test("all topics share one fetch, which lists only what changed and waits ever longer when idle", async () => {
  const topics = await temporaryTopics(10, 2);
  const { sent, sockets, socketFactory } = watchedRequests();
  const [log, writer] = await Promise.all([testLog({ socketFactory }), testLog()]);
  const followers = await Promise.all(topics.map((topic) => follow(log, topic)));
  await say(writer, topics[0], "a", 1);
  await eventually(() => followers[0]?.values()).toEqual(["a"]);
  await eventually(() => sent(apiKeys.fetch).at(-1)?.readInt32BE(fetchField.holdMs)).toBeGreaterThan(300);
  const [full, ...later] = sent(apiKeys.fetch).map(({ length }) => length);
  expect(full).toBeGreaterThan(20 * 32);
  expect(Math.max(...later)).toBeLessThan(120);
  expect(later.length).toBeLessThan(15);
  expect(sockets).toHaveLength(1);
  expect(followers.filter(({ news }) => news.length > 0)).toHaveLength(1);
  await log.close();
  await Promise.all(followers.map(({ ended }) => ended));
  expect(sockets.filter(({ destroyed }) => !destroyed)).toEqual([]);
});

test("a topic that is added doesn't wait for the fetch that is held, and the session goes on", async () => {
  const [first, second = ""] = await temporaryTopics(2);
  const { held, sent, socketFactory } = holdingOneFetch();
  const [log, writer] = await Promise.all([testLog({ socketFactory, enforceRequestTimeout: false }), testLog()]);
  await say(writer, second, "there already");
  const idle = await follow(log, first);
  await eventually(() => held).toHaveLength(1);
  await eventually((await follow(log, second)).values).toEqual(["there already"]);
  await say(writer, first, "later");
  await eventually(idle.values).toEqual(["later"]);
  expect(sent(apiKeys.fetch).filter((request) => request.readInt32BE(fetchField.sessionEpoch) === 0)).toHaveLength(1);
});

test("no news is lost with a reply that was on its way when its fetch was interrupted", async () => {
  const [open, written = "", added = ""] = await temporaryTopics(3);
  const { held, socketFactory } = holdingOneFetch();
  const [log, writer] = await Promise.all([testLog({ socketFactory, enforceRequestTimeout: false }), testLog()]);
  const [ofOpen, ofWritten] = await Promise.all([follow(log, open), follow(log, written)]);
  await eventually(() => held).toHaveLength(1);
  held[0]?.pause();
  const transaction = await openTransaction();
  await transaction.send({ topic: open, messages: [{ value: "pending" }] });
  await say(writer, written, "a");
  await follow(log, added);
  await eventually(ofWritten.values).toEqual(["a"]);
  held[0]?.resume();
  await eventually(() => ofOpen.news).toMatchObject([{ stable: 0, end: 1 }]);
  await transaction.abort();
  expect(ofWritten.values()).toEqual(["a"]);
});

test.each([
  ["gives no session", (request: Buffer) => request.writeInt32BE(-1, fetchField.sessionEpoch)],
  [
    "keeps losing its place in the session",
    (request: Buffer) => {
      if (request.readInt32BE(fetchField.sessionEpoch) === 2) request.writeInt32BE(99, fetchField.sessionEpoch);
    },
  ],
])("following goes on if the broker %s", async (_, change) => {
  const [topic] = await temporaryTopics(1, 2);
  const { socketFactory } = watchedRequests((key, request) => key === apiKeys.fetch && change(request));
  const [log, writer] = await Promise.all([testLog({ socketFactory }), testLog()]);
  const follower = await follow(log, topic);
  for (const partition of [0, 1, 0]) {
    await say(writer, topic, `p${partition}`, partition);
    await eventually(() => follower.values().at(-1)).toBe(`p${partition}`);
  }
  expect([follower.values(), follower.isEnded]).toEqual([["p0", "p1", "p0"], false]);
});

test("an open transaction is news with no records, and an aborted one never has any", async () => {
  const [[topic], log] = await Promise.all([temporaryTopics(1), testLog()]);
  const transaction = await openTransaction();
  const follower = await follow(log, topic);
  await transaction.send({ topic, messages: [{ value: "lost" }] });
  await eventually(() => follower.news).toMatchObject([{ from: 0, stable: 0, end: 1 }]);
  await say(log, topic, "kept");
  await transaction.abort();
  await eventually(() => follower.next.get(0)).toBe(4);
  expect(follower.values()).toEqual(["kept"]);
});

test("a slow follower's partition leaves the fetch, others go on, and it then gets everything intact", async () => {
  const [large, small = ""] = await temporaryTopics(2);
  const { sockets, socketFactory } = watchedSockets();
  const [log, writer] = await Promise.all([testLog({ socketFactory }), testLog()]);
  const values = Array.from({ length: 800 }, (_, at) => `${at} `.padEnd(10_000, String(at)));
  await writer.append(large, [values.map((value) => ({ value }))]);
  const { gate, open } = closedGate();
  const [slow, quick] = await Promise.all([follow(log, large, undefined, gate), follow(log, small)]);
  await eventually(() => slow.news).toHaveLength(1);
  await say(writer, small, "a");
  await eventually(quick.values).toEqual(["a"]);
  expect(sockets.reduce((bytes, socket) => bytes + socket.bytesRead, 0)).toBeLessThan(1.6 * 2 ** 20);

  // Another follower of the same partition passes it, in replies that use the pooled buffers.
  const passing = await follow(log, large);
  await eventually(() => passing.records.length).toBe(values.length);
  open();
  await eventually(() => slow.records.length).toBe(values.length);
  for (const follower of [slow, passing]) expect(follower.values().join() === values.join()).toBe(true);
});

test("when too much is unread in all, some slow followers are ended and the rest go on", async () => {
  const [[topic], log] = await Promise.all([temporaryTopics(1), testLog()]);
  const bytes = 900_000;
  const kept = Math.floor(kafkaLimits.unreadBytesMax / bytes);
  await log.append(topic, [[{ value: Buffer.alloc(bytes) }]]);
  const { gate, open } = closedGate();
  const followers = await Promise.all(Array.from({ length: kept + 5 }, () => follow(log, topic, undefined, gate)));
  await eventually(() => followers.filter(({ isEnded }) => isEnded).length).toBe(5);
  open();
  await eventually(() => followers.filter(({ records }) => records.length === 1).length).toBe(kept);
});

test.each(["id", "name"])("by %s, a topic made again or a missing offset ends only its own iteration", async (by) => {
  const [replaced, trimmed = "", sound = ""] = await temporaryTopics(3);
  const [log, writer] = await Promise.all([
    testLog(by === "name" ? { socketFactory: withoutFetchById() } : {}),
    testLog(),
  ]);
  // This follower's partition is out of the fetch while the topic is replaced, so it meets only the new one.
  await writer.append(replaced, [[{ value: "old".padEnd(kafkaLimits.unreadPartitionBytesMax) }]]);
  const { gate, open } = closedGate();
  const [old, steady] = await Promise.all([follow(log, replaced, undefined, gate), follow(log, sound)]);
  await eventually(() => old.news).toHaveLength(1);
  await recreateTopic(replaced, 1);
  await writer.append(replaced, [["1", "2", "3", "4"].map((value) => ({ value }))]);
  open();
  await old.ended;
  expect(old.values().map((value) => value.trim())).toEqual(["old"]);

  await say(writer, trimmed, "dropped");
  await dropBefore(trimmed, 0, 1);
  await (await follow(log, trimmed)).ended;
  await eventually((await follow(log, replaced)).values).toEqual(["1", "2", "3", "4"]);
  await say(writer, sound, "a");
  await eventually(steady.values).toEqual(["a"]);
});

test("a damaged batch ends its own iteration after the records before it, and a lost connection ends all", async () => {
  const [damaged, sound = ""] = await temporaryTopics(2);
  const { sockets, socketFactory } = watchedSockets((socket) =>
    socket.prependListener("data", (chunk: Buffer) => {
      if (chunk.includes("precious")) chunk.write("x", chunk.indexOf("precious"));
    }),
  );
  const [log, writer] = await Promise.all([testLog({ socketFactory }), testLog()]);
  for (const value of ["before", "precious", "after"]) await say(writer, damaged, value);
  const [broken, steady] = await Promise.all([follow(log, damaged), follow(log, sound)]);
  await broken.ended;
  expect(broken.values()).toEqual(["before"]);
  await say(writer, sound, "a");
  await eventually(steady.values).toEqual(["a"]);

  // A connection that is cut between two fetches is just replaced, so this cuts until it meets one.
  await eventually(() => {
    for (const socket of sockets) socket.destroy();
    return steady.isEnded;
  }).toBe(true);
  await eventually(async () => (await log.describe(sound))?.partitions).toMatchObject([{ end: 2 }]);
  await eventually((await follow(log, sound)).values).toEqual(["a"]);
});

test("a topic that gains a partition ends its follower, and no other", async () => {
  const { partitionCheckMs } = kafkaLimits;
  Object.assign(kafkaLimits, { partitionCheckMs: 100 });
  onTestFinished(() => void Object.assign(kafkaLimits, { partitionCheckMs }));
  const [log, [growing, steady]] = await Promise.all([testLog(), temporaryTopics(2)]);
  const [ofGrowing, ofSteady] = await Promise.all([follow(log, growing), follow(log, steady)]);
  await withKafkaAdmin((admin) => admin.createPartitions({ topicPartitions: [{ topic: growing, count: 9 }] }));
  await ofGrowing.ended;
  await say(log, steady, "still here");
  await eventually(ofSteady.values).toEqual(["still here"]);
});

test("a follower that has read everything hears that the log's start has moved", async () => {
  const [log, [topic]] = await Promise.all([testLog(), temporaryTopics(1)]);
  const follower = await follow(log, topic);
  for (const value of ["a", "b"]) await say(log, topic, value);
  await eventually(follower.values).toEqual(["a", "b"]);
  await dropBefore(topic, 0, 1);
  await eventually(() => follower.news.at(-1)).toMatchObject({ start: 1 });
});
