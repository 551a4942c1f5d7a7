/**
 * A log, a store and a catalog database, as a user would write them: with nothing of Continuum's but its public entry.
 * Each keeps its data in memory, shared by all of its connections.
 */
import { randomUUID } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import {
  type CatalogChanges,
  type CatalogDatabase,
  type CatalogEntry,
  type ConnectContext,
  type Connector,
  ContinuumError,
  type Log,
  type LogMessage,
  type PartitionState,
  type ReadRequest,
  type ReadResult,
  type RecordWriter,
  type Store,
  type StoredObject,
  type TopicState,
} from "continuum-pipeline";

export function memoryStore(objects = new Map<string, Uint8Array>()): Connector<"store", Store> {
  const store: Store = {
    label: "the store in memory",
    async put(key, file) {
      objects.set(key, await readFile(file));
    },
    async get(key, file) {
      const bytes = objects.get(key);
      if (bytes) await writeFile(file, bytes);
      return bytes !== undefined;
    },
    async delete(keys) {
      for (const key of keys) objects.delete(key);
    },
    async *list(prefix): AsyncIterable<StoredObject> {
      for (const [key, { length }] of objects) if (key.startsWith(prefix)) yield { key, bytes: length };
    },
    locate: (key) => `memory://${key}`,
    async close() {},
  };
  return { kind: "store", connect: async () => store };
}

/** A commit never awaits, so commits can't interleave and need no lock. */
export function memoryCatalog(): Connector<"catalog", CatalogDatabase> {
  const rows = new Map<string, { readonly entry: CatalogEntry; readonly stamp: number }>();
  let lastStamp = 0;
  let forgottenThrough = 0;

  function changesAfter(since: number): CatalogChanges {
    const whole = since === 0 || since < forgottenThrough || since > lastStamp;
    const changed = [...rows.values()].filter(({ entry, stamp }) => (whole ? entry.body !== null : stamp > since));
    return { stamp: lastStamp, whole, entries: changed.map(({ entry }) => entry) };
  }

  return {
    kind: "catalog",
    connect: async ({ clock }: ConnectContext) => ({
      label: "the catalog in memory",
      changesSince: async (stamp) => changesAfter(stamp),
      async commit(since, decide, above = 0) {
        const stamp = Math.max(Math.floor(clock.now() * 1000), lastStamp + 1, above + 1);
        const entries = decide(changesAfter(since), stamp);
        for (const entry of entries) rows.set(JSON.stringify([entry.collection, entry.id]), { entry, stamp });
        if (entries.length > 0) lastStamp = stamp;
      },
      async forgetDeletions(through) {
        for (const [key, { entry, stamp }] of rows) if (entry.body === null && stamp <= through) rows.delete(key);
        forgottenThrough = Math.max(forgottenThrough, Math.min(through, lastStamp));
      },
      async close() {},
    }),
  };
}

interface Topic {
  readonly id: string;
  /** A message's offset is its index. Those before `start` have been trimmed. */
  readonly messages: LogMessage[];
  start: number;
}

const pollMs = 20;

/** Each topic has one partition, and messages have no headers. */
export function memoryLog(): Connector<"log", Log> {
  const topics = new Map<string, Topic>();
  return {
    kind: "log",
    connect: async ({ clock }) => ({
      label: "the log in memory",
      async describe(name): Promise<TopicState | undefined> {
        const topic = topics.get(name);
        if (!topic) return undefined;
        const end = topic.messages.length;
        const only: PartitionState = { partition: 0, start: topic.start, stable: end, end };
        return { id: topic.id, partitions: [only] };
      },
      read: async (request, into) => readTopic(topics.get(request.topic), request, into),
      async append(name, batches) {
        const messages: LogMessage[] = [];
        for await (const batch of batches) messages.push(...batch);
        if (messages.some(({ headers, partition }) => headers?.length || partition)) {
          throw new ContinuumError("invalid", {
            problem: "The log in memory has no headers or partitions.",
            remedy: "Leave them out.",
          });
        }
        const topic = topics.get(name) ?? { id: randomUUID(), messages: [], start: 0 };
        for (const message of messages) topic.messages.push({ ...message, loggedAt: message.loggedAt ?? clock.now() });
        topics.set(name, topic);
      },
      // Waking early is allowed, so a log that can't be told of new records polls.
      wait: (_topic, _ends, timeoutMs, signal) => clock.sleep(Math.min(timeoutMs, pollMs), signal),
      retentionMs: async () => Number.POSITIVE_INFINITY,
      async trim(name, _partition, before) {
        const topic = topics.get(name);
        if (topic) topic.start = Math.max(topic.start, Math.min(before, topic.messages.length));
      },
      async close() {},
    }),
  };
}

function readTopic(topic: Topic | undefined, { topicId, from, to }: ReadRequest, into: RecordWriter): ReadResult {
  if (topic?.id !== topicId || from < topic.start) return { next: from, gone: true };
  let next = from;
  for (const message of topic.messages.slice(from, to)) {
    if (into.full) break;
    writeRecord(next, message, into);
    next += 1;
  }
  return { next, gone: false };
}

/** The key and the value go in one buffer, one after the other. A length of -1 stands for null. */
function writeRecord(offset: number, { key = null, value, loggedAt = -1 }: LogMessage, into: RecordWriter): void {
  const keyBytes = Buffer.from(key ?? "");
  const valueBytes = Buffer.from(value ?? "");
  const keyLength = key === null ? -1 : keyBytes.length;
  const valueLength = value === null ? -1 : valueBytes.length;
  into.add(offset, loggedAt, Buffer.concat([keyBytes, valueBytes]), 0, keyLength, keyBytes.length, valueLength, 0, 0);
}
