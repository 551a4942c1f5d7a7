import { hostname } from "node:os";
import { setImmediate } from "node:timers/promises";
import { crc32 } from "node:zlib";
import type { Clock } from "../../core/base/clock.ts";
import { ContinuumError } from "../../core/base/errors.ts";
import type { Message } from "../../core/ports/log.ts";
import type { SqliteFile } from "../sqlite/sqlite-file.ts";
import { sweepAppends, type Topic } from "./log-tables.ts";
import { type Batch, PendingBatches } from "./pending-batches.ts";

/** Bounds an append's memory, and how long it holds the lock and the event loop at a time. */
const pendingBytesMax = 2 * 1024 * 1024;

/**
 * A small append is one transaction. A large one stages batches that no reader sees, holding no lock while it waits
 * for input, and gives them their offsets in one last transaction.
 */
export async function appendMessages(
  file: SqliteFile,
  name: string,
  { topic, partitions }: Topic,
  input: AsyncIterable<readonly Message[]> | Iterable<readonly Message[]>,
  clock: Clock,
): Promise<void> {
  const pending = new PendingBatches(name, partitions.length);
  let append: number | undefined;
  try {
    for await (const messages of input) {
      const now = Math.floor(clock.now());
      for (const message of messages) {
        pending.add(message, now);
        if (pending.bytes < pendingBytesMax) continue;
        append ??= await register(file);
        await stage(file, topic, append, pending.take());
        await setImmediate();
      }
    }
    const last = pending.take();
    await file.write(() => publish(file, topic, append, last, pending.counts));
  } catch (error) {
    // If this fails too, a later sweep finishes it. The first error is the one worth reporting.
    if (append !== undefined) await abandon(file, append).catch(() => {});
    throw error;
  }
}

async function register(file: SqliteFile): Promise<number> {
  await sweepAppends(file);
  const add = "INSERT INTO appends (host, pid, touched) VALUES (?, ?, ?)";
  return file.write(() => Number(file.sql(add).run(hostname(), process.pid, Date.now()).lastInsertRowid));
}

function stage(file: SqliteFile, topic: number, append: number, batches: readonly Batch[]): Promise<void> {
  return file.write(() => {
    touch(file, append);
    for (const batch of batches) insert(file, topic, append, batch, 0);
  });
}

function publish(
  file: SqliteFile,
  topic: number,
  append: number | undefined,
  last: readonly Batch[],
  counts: ReadonlyMap<number, number>,
): void {
  const extend = file.sql<{ next: number }>(
    "UPDATE partitions SET next = next + ? WHERE topic = ? AND part = ? RETURNING next",
  );
  const bases = new Map<number, number>();
  for (const [partition, count] of counts) {
    bases.set(partition, Number(extend.get(count, topic, partition)?.next) - count);
  }
  for (const batch of last) insert(file, topic, null, batch, Number(bases.get(batch.partition)));
  if (append === undefined) return;
  touch(file, append);
  const place = file.sql("UPDATE batches SET append = NULL, next = next + ? WHERE append = ? AND part = ?");
  for (const [partition, base] of bases) place.run(base, append, partition);
  file.sql("DELETE FROM appends WHERE append = ?").run(append);
}

function insert(file: SqliteFile, topic: number, append: number | null, batch: Batch, base: number): void {
  const { lastInsertRowid } = file
    .sql("INSERT INTO batches (append, topic, part, next, count, crc) VALUES (?, ?, ?, ?, ?, ?)")
    .run(append, topic, batch.partition, base + batch.first + batch.count, batch.count, crc32(batch.bytes));
  file.sql("INSERT INTO contents VALUES (?, ?)").run(lastInsertRowid, batch.bytes);
}

function touch(file: SqliteFile, append: number): void {
  if (file.sql("UPDATE appends SET touched = ? WHERE append = ?").run(Date.now(), append).changes === 1) return;
  throw new ContinuumError("conflict", {
    problem: `Another process took an append to ${file.label} for abandoned, so nothing was appended.`,
    remedy: "Append the records again.",
  });
}

async function abandon(file: SqliteFile, append: number): Promise<void> {
  await file.write(() => file.sql("DELETE FROM appends WHERE append = ?").run(append));
  await sweepAppends(file);
}
