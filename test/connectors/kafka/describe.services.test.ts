import { expect, test } from "vitest";
import { freshName } from "../../services.ts";
import { stateOf } from "../collected-records.ts";
import { apiKeys, eventually, temporaryTopics, testLog, watchedRequests } from "./broker.ts";

test("concurrent descriptions share their requests, and one topic's error fails no other", async () => {
  const topics = await temporaryTopics(10, 2);
  const { sent, sockets, socketFactory } = watchedRequests();
  const log = await testLog({ socketFactory });
  const asked = Array.from({ length: 100 }, () => topics).flat();
  const [missing, refused, ...states] = await Promise.all([
    log.describe(freshName()),
    log.describe("..").catch((error: unknown) => error),
    ...asked.map((topic) => stateOf(log, topic)),
  ]);
  expect([missing, refused]).toMatchObject([undefined, { kind: "invalid" }]);
  expect(new Set(states.map(({ id }) => id)).size).toBe(10);
  expect(states.every(({ partitions }) => partitions.length === 2)).toBe(true);
  expect([sent(apiKeys.listOffsets).length, sent(apiKeys.metadata).length, sockets.length]).toEqual([3, 2, 1]);
});

test("a description never takes the reply to a request that left before it was asked for", async () => {
  const [topic] = await temporaryTopics(1);
  const { sent, sockets, socketFactory } = watchedRequests();
  const [log, writer] = await Promise.all([testLog({ socketFactory }), testLog()]);
  await log.describe(topic);
  for (const socket of sockets) socket.pause();
  const early = stateOf(log, topic);
  await eventually(() => sent(apiKeys.listOffsets)).toHaveLength(6);
  await writer.append(topic, [[{ value: "v" }]]);
  const late = [stateOf(log, topic), stateOf(log, topic)];
  for (const socket of sockets) socket.resume();
  await early;
  for (const { partitions } of await Promise.all(late)) expect(partitions).toMatchObject([{ end: 2 }]);
  expect(sent(apiKeys.listOffsets)).toHaveLength(9);
});
