import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { setImmediate } from "node:timers/promises";
import type { PartitionState } from "../../core/ports/log.ts";
import { codeOf } from "../folder/disk-error.ts";
import type { Layout, SqliteFile } from "../sqlite/sqlite-file.ts";

/** Whether a process on another host lives can't be asked, so its append is given up after this much silence. */
const silenceMsMax = 24 * 3_600_000;
/** Keeps each deleting transaction, and so each pause of the event loop, to a few megabytes. */
const deleteBytesMax = 4 * 1024 * 1024;

// A batch is staged while its `append` is set, and its offsets then count from the append's start. The bytes have a
// table of their own, so that publishing rewrites only small rows.
export const layout: Layout = {
  applicationId: 0x436e744c,
  version: 1,
  pragmas: "PRAGMA page_size = 8192; PRAGMA auto_vacuum = FULL",
  tables: `
    CREATE TABLE topics (topic INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, id TEXT NOT NULL) STRICT;
    CREATE TABLE partitions (
      topic INTEGER, part INTEGER, start INTEGER NOT NULL, next INTEGER NOT NULL, PRIMARY KEY (topic, part)
    ) STRICT, WITHOUT ROWID;
    CREATE TABLE appends (
      append INTEGER PRIMARY KEY AUTOINCREMENT, host TEXT NOT NULL, pid INTEGER NOT NULL, touched INTEGER NOT NULL
    ) STRICT;
    CREATE TABLE batches (
      batch INTEGER PRIMARY KEY, append INTEGER, topic INTEGER NOT NULL, part INTEGER NOT NULL,
      next INTEGER NOT NULL, count INTEGER NOT NULL, crc INTEGER NOT NULL
    ) STRICT;
    CREATE INDEX published ON batches (topic, part, next) WHERE append IS NULL;
    CREATE INDEX staged ON batches (append, part) WHERE append IS NOT NULL;
    CREATE TABLE contents (batch INTEGER PRIMARY KEY, bytes BLOB NOT NULL) STRICT;`,
};

export interface Topic {
  /** The topic's number in the other tables. */
  readonly topic: number;
  readonly id: string;
  readonly partitions: readonly PartitionState[];
}

/** Call it inside a transaction. */
export function findTopic(file: SqliteFile, name: string): Topic | undefined {
  const byName = file.sql<{ topic: number; id: string }>("SELECT topic, id FROM topics WHERE name = CAST(? AS TEXT)");
  const found = byName.get(Buffer.from(name));
  if (found === undefined) return undefined;
  const partitions = file.sql<PartitionState>(
    `SELECT part AS "partition", start, next AS stable, next AS "end" FROM partitions WHERE topic = ? ORDER BY part`,
  );
  return { ...found, partitions: partitions.all(found.topic) };
}

/** A name as it comes back from the file, where a lone surrogate has been replaced. */
export const storedName = (name: string): string => Buffer.from(name).toString();

/** Every topic's ends, by partition. They come as one JSON text, since the driver's rows cost far more than parsing. */
export function allEnds(file: SqliteFile): [name: string, ends: number[]][] {
  const all = file.sql<{ json: string }>(`
    SELECT json_group_array(json_array(name, (
      SELECT json_group_array(next) FROM (SELECT next FROM partitions WHERE topic = topics.topic ORDER BY part)
    ))) AS json FROM topics`);
  return JSON.parse(all.get()?.json ?? "[]");
}

export async function ensureTopic(file: SqliteFile, name: string, partitions: number): Promise<Topic> {
  const found = await file.read(() => findTopic(file, name));
  if (found !== undefined) return found;
  await file.write(() => {
    const addTopic = file.sql("INSERT OR IGNORE INTO topics (name, id) VALUES (CAST(? AS TEXT), ?)");
    const added = addTopic.run(Buffer.from(name), randomUUID());
    if (added.changes === 0) return;
    const add = file.sql("INSERT INTO partitions VALUES (?, ?, 0, 0)");
    for (let partition = 0; partition < partitions; partition++) add.run(added.lastInsertRowid, partition);
  });
  return ensureTopic(file, name, partitions);
}

/** Deletes the batches that meet a condition, a few at a time. */
export async function deleteBatches(file: SqliteFile, condition: string, ...values: number[]): Promise<void> {
  const select = `SELECT batch, length(bytes) AS size FROM batches CROSS JOIN contents USING (batch)
    WHERE ${condition} LIMIT 1000`;
  const deleteSome = (): boolean => {
    const found = file.sql<{ batch: number; size: number }>(select).all(...values);
    let bytes = 0;
    for (const { batch, size } of found) {
      file.sql("DELETE FROM batches WHERE batch = ?").run(batch);
      file.sql("DELETE FROM contents WHERE batch = ?").run(batch);
      bytes += size;
      if (bytes >= deleteBytesMax) break;
    }
    return found.length > 0;
  };
  // The pause between transactions lets the event loop run.
  while (await file.write(deleteSome)) await setImmediate();
}

/** Deletes what dead processes staged. An append's row goes first, and without it the append can't publish. */
export async function sweepAppends(file: SqliteFile): Promise<void> {
  await file.write(() => {
    const appends = file.sql<{ append: number; host: string; pid: number; touched: number }>("SELECT * FROM appends");
    for (const { append, host, pid, touched } of appends.all()) {
      const dead = host === hostname() ? !isRunning(pid) : Date.now() - touched > silenceMsMax;
      if (dead) file.sql("DELETE FROM appends WHERE append = ?").run(append);
    }
  });
  await deleteBatches(file, "append IS NOT NULL AND append NOT IN (SELECT append FROM appends)");
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) !== "ESRCH";
  }
}
