import type { OutboxEntry } from "../entries.ts";
import { listFile, retireFile } from "../objects.ts";
import type { Draft } from "../snapshot.ts";

export function listOutboxEntry(draft: Draft, job: string, entry: OutboxEntry): void {
  listFile(draft, entry.file);
  draft.put("outbox", entry.id, entry, job);
}

export function retireOutboxEntry(draft: Draft, job: string, entry: OutboxEntry): void {
  draft.delete("outbox", entry.id, job);
  retireFile(draft, entry.file);
}

/** Retires the changes that every one of a job's sinks has taken. */
export function trimOutbox(draft: Draft, job: string): void {
  const delivered = Math.min(...draft.all("sink", job).map(({ cursor }) => cursor.revision));
  for (const entry of draft.all("outbox", job)) if (entry.revision <= delivered) retireOutboxEntry(draft, job, entry);
}
