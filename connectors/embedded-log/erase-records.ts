import { setImmediate } from "node:timers/promises";
import { crc32 } from "node:zlib";
import type { SqliteFile } from "../sqlite/sqlite-file.ts";
import { findTopic } from "./log-tables.ts";
import { blankRecords } from "./packed-batch.ts";
import { corrupt, type StoredBatch } from "./read-records.ts";

/** Keeps each transaction, and so each pause of the event loop, to a few megabytes. */
const batchesAtOnce = 16;

/** Overwrites some of a partition's records. A batch keeps its length, so SQLite writes over the same pages. */
export async function eraseRecords(
  file: SqliteFile,
  { topic, topicId, partition }: { readonly topic: string; readonly topicId: string; readonly partition: number },
  offsets: readonly number[],
): Promise<void> {
  const all = new Set(offsets);
  const sorted = offsets.toSorted((a, b) => a - b);
  const eraseSome = (first: number): number => {
    const found = findTopic(file, topic);
    if (found?.id !== topicId) return sorted.length;
    const holding = file.sql<StoredBatch & { batch: number }>(`SELECT batch, next, count, crc, bytes
      FROM batches CROSS JOIN contents USING (batch)
      WHERE append IS NULL AND topic = ? AND part = ? AND next > ? ORDER BY next LIMIT 1`);
    let at = first;
    for (let done = 0; done < batchesAtOnce && at < sorted.length; done++) {
      const batch = holding.get(found.topic, partition, sorted[at] ?? 0);
      if (!batch) return sorted.length;
      // A new checksum would hide the damage.
      if (crc32(batch.bytes) !== batch.crc) throw corrupt(file, topic, partition, batch.next - batch.count);
      blankRecords(batch.bytes, batch.next - batch.count, all);
      file.sql("UPDATE contents SET bytes = ? WHERE batch = ?").run(batch.bytes, batch.batch);
      file.sql("UPDATE batches SET crc = ? WHERE batch = ?").run(crc32(batch.bytes), batch.batch);
      while ((sorted[at] ?? Infinity) < batch.next) at++;
    }
    return at;
  };
  for (let at = 0; at < sorted.length; await setImmediate()) at = await file.write(() => eraseSome(at));
}
